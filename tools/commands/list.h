// Every subcommand, in the order of --help: one COMMAND(NAME) for each NAME_COMMAND.
// Whoever includes this defines COMMAND first.

// Taking profiles

// Reading them

// Working on files

// Running processes

// Continuous profiling
