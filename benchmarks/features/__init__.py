"""The cases of bench_commands.py. Each is played in an empty folder, which is the current one."""
