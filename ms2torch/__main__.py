from ms2torch.commands.cli import main

main()
