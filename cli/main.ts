import { UserError } from '../profile/errors.ts';
import { printableLines } from '../profile/printable.ts';
import { VERSION } from '../runtime/package.ts';
import { addClientCommands } from './client-commands.ts';
import { addHostCommands } from './host-commands.ts';
import { addMarkCommands } from './mark-commands.ts';
import { addMoveCommand } from './move-command.ts';
import { CommandWithVariables } from './options.ts';
import { addRepositoryCommand } from './repository-command.ts';
import { addRuleCommands } from './rule-commands.ts';
import { addServerCommands } from './server-commands.ts';
import { addTokenCommands } from './token-commands.ts';

// Commands import their implementation when they run, so that the daemon never loads the server.
const program = new CommandWithVariables('fleetflame')
  .description('Always-on profiling for fleets of JVMs. Start with "fleetflame demo".')
  .version(VERSION)
  .enablePositionalOptions()
  // A misspelt flag's value may be a secret.
  .configureOutput({ outputError: (text, write) => write(text.replace(/^(error: unknown option '[^=]*)=.*'/s, "$1'")) })
  .showHelpAfterError('Add --help to see the usage.');
addHostCommands(program);
addServerCommands(program);
addMoveCommand(program);
addClientCommands(program);
addMarkCommands(program);
addRepositoryCommand(program);
addRuleCommands(program);
addTokenCommands(program);

try {
  await program.parseAsync();
} catch (error) {
  console.error(error instanceof UserError ? `fleetflame: ${printableLines(error.message)}` : error);
  process.exitCode = 1;
}
