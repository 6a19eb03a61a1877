import { type Command, Option } from 'commander';
import type { MoveSettings } from './move.ts';
import { DEFAULT_SETTINGS } from './server-settings.ts';

export function addMoveCommand(program: Command): void {
  program
    .command('move')
    .description('copy all of the embedded database to a new database on a Postgres server')
    .option('--data <dir>', 'folder of the embedded database, which is left as it is', DEFAULT_SETTINGS.data)
    .addOption(new Option('--database-url <url>', 'the new database').env('DATABASE_URL').makeOptionMandatory())
    .addHelpText(
      'after',
      '\nExample, with "serve" stopped:\n  fleetflame move --database-url postgres://fleetflame@db/fleetflame',
    )
    .action(async (settings: MoveSettings) => (await import('./move.ts')).move(settings));
}
