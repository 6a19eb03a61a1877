import type { Command } from 'commander';
import { VERSION } from '../runtime/package.ts';
import { addClientCommands } from './client-commands.ts';
import { addHostCommands } from './host/host-commands.ts';
import { addNoteCommand } from './manage/note-command.ts';
import { addRepositoryCommand } from './manage/repository-command.ts';
import { addRuleCommands } from './manage/rule-commands.ts';
import { addTokenCommands } from './manage/token-commands.ts';
import { CommandWithVariables } from './options.ts';
import { printUsageError, wantsJson } from './output/failures.ts';
import { addMoveCommand } from './server/move-command.ts';
import { addServerCommands } from './server/server-commands.ts';
import { addCompletionCommand } from './shell-completion.ts';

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
