import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unprivilegedFolder } from './postgres.ts';
import { freePort, Process } from './process.ts';

/** Fewer than any one process opens, so that clients really take turns on them. */
const SERVER_CONNECTIONS = 3;

/** Puts Debian's PgBouncer, in transaction mode, before a database. Returns the URL that leads through it. */
export async function startPgBouncer(databaseUrl: string): Promise<string> {
  const url = new URL(databaseUrl);
  const { folder, user } = unprivilegedFolder();
  const port = await freePort();
  writeFileSync(join(folder, 'users.txt'), `"${url.username}" ""\n`);
  writeFileSync(
    join(folder, 'pgbouncer.ini'),
    `[databases]
* = host=${url.hostname} port=${url.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = trust
auth_file = users.txt
pool_mode = transaction
default_pool_size = ${SERVER_CONNECTIONS}
max_client_conn = 200
; Whatever a client leaves in its session is gone by its next transaction.
server_reset_query_always = 1
`,
  );
  await new Process('/usr/sbin/pgbouncer', ['pgbouncer.ini'], user).waitForOutput(/process up/);
  url.port = String(port);
  return url.href;
}
