"""The judge: life-cycle rules, scoring, ranking and the audit, on nothing but what it is handed."""
