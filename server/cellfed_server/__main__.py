from cellfed_server.cli.main import main

main()
