import { resolve } from 'node:path';
import { messageOf, UserError } from '../../profile/errors.ts';
import { packagePath } from '../../runtime/package.ts';
import { Parts } from '../../runtime/shutdown.ts';
import { checkConnection, codeOf, connect, type DatabaseAddress, type Sql } from '../../store/database.ts';
import { hasEmbeddedDatabase, startEmbeddedDatabase } from '../../store/embedded/embedded.ts';
import { copyDatabase } from '../../store/move/copy-database.ts';

export interface MoveSettings {
  data: string;
  databaseUrl: string;
}

async function open(address: DatabaseAddress, parts: Parts): Promise<Sql> {
  const sql = connect(address, 1);
  parts.add({ stop: () => sql.end({ timeout: 5 }) });
  await checkConnection(sql);
  return sql;
}

export async function move({ data, databaseUrl }: MoveSettings): Promise<void> {
  const folder = resolve(data);
  if (!hasEmbeddedDatabase(folder)) {
    throw new UserError(`There is no embedded database in ${folder}. Give --data the folder that "serve" used.`);
  }
  const parts = new Parts();
  try {
    const target = await open({ url: databaseUrl }, parts);
    const source = await open(parts.add(await startEmbeddedDatabase(folder)).address, parts);
    await copyDatabase(source, target, packagePath('migrations'), (table, rows) => {
      if (rows > 0) console.error(`${table}: ${rows} ${rows === 1 ? 'row' : 'rows'}`);
    });
  } catch (error) {
    if (!codeOf(error)) throw error;
    throw new UserError(
      `The move did not finish: ${messageOf(error)}. It keeps all or nothing, so mend that and run it again.`,
    );
  } finally {
    await parts.stop();
  }
  console.log(`Moved. Start the server with that DATABASE_URL. Once it shows your data, you may delete ${folder}.`);
}
