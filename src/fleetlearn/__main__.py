from fleetlearn.cli.main import main

main()
