// Every subcommand, in the order of --help: one COMMAND(NAME) for each NAME_COMMAND.
// Whoever includes this defines COMMAND first.

// Taking profiles
COMMAND(RUN)
COMMAND(CHECK)
COMMAND(RECORD)

// Reading them
COMMAND(TOP)
COMMAND(DIFF)
COMMAND(LEAKS)
COMMAND(HOLDERS)
COMMAND(TAGS)
COMMAND(INFO)
COMMAND(REPORT)

// Working on files
COMMAND(MERGE)
COMMAND(CONVERT)
COMMAND(SYMBOLIZE)

// Running processes
COMMAND(PS)
COMMAND(DUMP)
COMMAND(RATE)

// Continuous profiling
COMMAND(SERVE)
COMMAND(PUSH)
