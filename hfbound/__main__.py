from hfbound._cli import main

main(prog_name="hfbound")
