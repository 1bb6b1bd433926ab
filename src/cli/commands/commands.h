#pragma once

#include <vector>

#include "cli/flags/options.h"

/// Each declares its flags, parses the words after its name, and returns the exit status.
namespace gpuprof::cli::commands {

using Function = int(Options& options, const Words& words);

Function profile;
Function stats;
Function regions;
Function analyze;
Function diff;
Function check;
Function view;
Function export_trace;
Function query;
Function recover;
Function sessions;
Function start;
Function stop;
Function snapshot;
Function topo;
Function status;
Function monitor;
Function monitor_processes;
Function selftest;
Function completion;
Function manual;

std::vector<CommandHelp> describe_commands();

/// Runs the command that the first word names.
int dispatch(const Words& words);

}  // namespace gpuprof::cli::commands
