from pqike.harness.cli.app import main

main()
