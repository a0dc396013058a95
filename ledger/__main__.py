from evalledger.ledger.cli.app import main

main()
