"""What may follow what. The writer asks before it appends, and the auditor asks again on replay."""
