import { UserError } from '../../profile/errors.ts';
import { createLog } from '../../runtime/log.ts';
import { Parts } from '../../runtime/shutdown.ts';
import { distribute } from '../../store/citus/distribute.ts';
import { connect } from '../../store/database.ts';
import { openDatabase } from './serve.ts';
import type { ServerSettings } from './server-settings.ts';

export interface MigrateSettings extends ServerSettings {
  distribute?: boolean;
  shards: number;
}

async function spread(url: string, shards: number): Promise<void> {
  const sql = connect({ url }, 1);
  try {
    const isNew = await distribute(sql, shards, (table) => console.error(`${table} is spread`));
    console.log(`The tables are ${isNew ? 'now' : 'already'} spread over Citus.`);
  } finally {
    await sql.end({ timeout: 5 });
  }
}

export async function migrateCommand(settings: MigrateSettings): Promise<void> {
  const { databaseUrl } = settings;
  if (settings.distribute && !databaseUrl)
    throw new UserError('--distribute needs DATABASE_URL, which must lead to the coordinator of Citus.');
  const parts = new Parts();
  try {
    const { applied } = await openDatabase(settings, parts, createLog(settings.logLevel));
    console.log(applied.length > 0 ? `Applied ${applied.join(', ')}.` : 'The schema is up to date.');
  } finally {
    await parts.stop();
  }
  if (settings.distribute && databaseUrl) await spread(databaseUrl, settings.shards);
}
