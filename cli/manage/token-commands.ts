import { type Command, Option } from 'commander';
import { SCOPES } from '../../profile/access.ts';
import { withApiAccess } from '../access-options.ts';
import { examples } from '../host/host-commands.ts';
import type { TokenFlags } from './edit-tokens.ts';

function tokenCommand(parent: Command, name: string, description: string): Command {
  return withApiAccess(parent.command(name).description(description), 'admin')
    .addOption(new Option('--database-url <url>', 'work straight on this Postgres server').env('DATABASE_URL'))
    .option('--data <dir>', 'work straight on this embedded database, while no server uses it')
    .option('--json', 'print JSON');
}

/** A flag on the command line says where the tokens are. FLEETFLAME_URL comes before DATABASE_URL, which may be another application's. */
function flagsOf<Flags extends TokenFlags>(command: Command): Flags {
  const flags = command.opts<Flags>();
  const isTyped = (name: string): boolean => command.getOptionValueSource(name) === 'cli';
  const isDatabaseTyped = isTyped('databaseUrl') || isTyped('data');
  const hasUrl = isTyped('url') || (command.getOptionValueSource('url') === 'env' && !isDatabaseTyped);
  if (hasUrl) return { ...flags, databaseUrl: undefined, data: undefined };
  return isTyped('data') ? { ...flags, databaseUrl: undefined } : flags;
}

export function addTokenCommands(program: Command): void {
  const tokens = program
    .command('token')
    .description('make, list and revoke tokens')
    .addHelpText(
      'after',
      `
These call the server at --url. With DATABASE_URL or --data in its place, they need no server and no token.
${examples(
  'fleetflame token create --name root --scope admin',
  'fleetflame token create --name checkout-hosts --scope ingest --service checkout',
  'fleetflame token revoke checkout-hosts',
)}`,
    );
  tokenCommand(tokens, 'create', 'make a token and print it, this once')
    .requiredOption('--name <name>', 'who or what it is for')
    .addOption(new Option('--scope <scope>', 'admin includes the others').choices(SCOPES).makeOptionMandatory())
    .option('--service <name>', 'limit it to this service; may be repeated', (name, names: string[] = []) => [
      ...names,
      name,
    ])
    .action(async (_flags, command) => (await import('./edit-tokens.ts')).create(flagsOf(command)));
  tokenCommand(tokens, 'list', 'list the tokens in force').action(async (_flags, command) =>
    (await import('./edit-tokens.ts')).list(flagsOf(command)),
  );
  tokenCommand(tokens, 'revoke', 'end a token, on every replica within seconds')
    .argument('<name>', 'as "fleetflame token list" shows it')
    .action(async (name, _flags, command) => (await import('./edit-tokens.ts')).revoke(name, flagsOf(command)));
}
