import type { Command } from 'commander';
import { VERSION } from '../runtime/package.ts';
import { addClientCommands } from './client-commands.ts';
import { addCompletionCommand } from './completion.ts';
import { printUsageError, wantsJson } from './failures.ts';
import { addHostCommands } from './host-commands.ts';
import { addMoveCommand } from './move-command.ts';
import { addNoteCommand } from './note-command.ts';
import { CommandWithVariables } from './options.ts';
import { addRepositoryCommand } from './repository-command.ts';
import { addRuleCommands } from './rule-commands.ts';
import { addServerCommands } from './server-commands.ts';
import { addTokenCommands } from './token-commands.ts';

// Commands import their implementation when they run, so that the daemon never loads the server.
export const program: Command = new CommandWithVariables('fleetflame')
  .description('Always-on profiling for fleets of JVMs. Start with "fleetflame demo".')
  .version(VERSION)
  .enablePositionalOptions()
  .configureOutput({ outputError: (text) => printUsageError(text, wantsJson(program)) })
  .showHelpAfterError('Add --help to see the usage.');
addHostCommands(program);
addServerCommands(program);
addMoveCommand(program);
addClientCommands(program);
addNoteCommand(program);
addRepositoryCommand(program);
addRuleCommands(program);
addTokenCommands(program);
addCompletionCommand(program);
