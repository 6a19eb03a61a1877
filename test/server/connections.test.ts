import { chownSync, copyFileSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { checkConnection, connect, isOutage, type Sql } from '../../store/database.ts';
import { certificate } from '../access/certificates.ts';
import { Postgres } from '../support/postgres.ts';

let postgres: Postgres;
let admin: Sql;
const urlOf = (user: string, query = '') => `postgres://${user}@127.0.0.1:${postgres.port}/postgres${query}`;

function open(url: string): Sql {
  const sql = connect({ url }, 1);
  onTestFinished(() => sql.end());
  return sql;
}

beforeAll(async () => {
  postgres = await Postgres.start();
  const inData = (name: string) => join(postgres.dataFolder, name);
  const { tlsCert, tlsKey } = certificate();
  copyFileSync(tlsCert, inData('server.crt'));
  writeFileSync(inData('server.key'), readFileSync(tlsKey), { mode: 0o600 });
  chownSync(inData('server.key'), statSync(postgres.dataFolder).uid, -1);
  const rules = [
    'host all postgres all trust',
    'hostssl all secure all scram-sha-256',
    'hostnossl all plain all trust',
  ];
  writeFileSync(inData('pg_hba.conf'), rules.join('\n'));
  writeFileSync(inData('postgresql.auto.conf'), 'ssl = on\n');
  await postgres.restart();
  admin = connect({ url: postgres.superuserUrl }, 1);
  await admin`create user secure password 'first-secret'`;
  await admin`create user plain`;
});
afterAll(() => admin.end());

test('TLS is used where the server offers it, unless the URL or PGSSLMODE says otherwise', async () => {
  const isEncrypted = async (url: string) =>
    (await open(url)`select ssl from pg_stat_ssl where pid = pg_backend_pid()`)[0].ssl;
  expect(await isEncrypted(urlOf('secure:first-secret'))).toBe(true);
  expect(await isEncrypted(urlOf('plain', '?sslmode=disable'))).toBe(false);
  await expect(checkConnection(open(urlOf('plain')))).rejects.toThrow('add ?sslmode=disable');
  for (const mode of ['disable', 'verify-full']) {
    await expect(checkConnection(open(urlOf('secure:first-secret', `?sslmode=${mode}`)))).rejects.toThrow('sslmode');
  }
  vi.stubEnv('PGSSLMODE', 'verify-full');
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(await isEncrypted(urlOf('postgres')).catch(isOutage)).toBe(true);
});

test('a password that has changed is an outage, and is not printed', async () => {
  await admin`alter user secure password 'second-secret'`;
  const sql = open(urlOf('secure:first-secret'));
  expect(await sql`select 1`.catch(isOutage)).toBe(true);
  await expect(checkConnection(sql)).rejects.toThrow(/^(?!.*secret).*Check the user and the password/);
});

test('a session that has become read-only is an outage, and is not used again', async () => {
  const sql = open(postgres.superuserUrl);
  const fence = () => sql`set default_transaction_read_only = on`;
  const write = () => sql.begin((sql) => sql`create temporary table written () on commit drop`);
  await fence();
  expect(await sql`create table written ()`.catch(isOutage)).toBe(true);
  expect(await sql.begin('read only', (sql) => sql`select 1`)).toHaveLength(1);
  expect(await write().catch(isOutage)).toBe(true);
  await write();
  await fence();
  await expect(checkConnection(sql)).rejects.toThrow('read-only');
});

test('no connection is kept to a standby', async () => {
  const sql = open(urlOf('postgres', '?target_session_attrs=read-write'));
  await checkConnection(sql);
  writeFileSync(join(postgres.dataFolder, 'standby.signal'), '');
  await postgres.restart();
  expect(await sql`select 1`.catch(isOutage)).toBe(true);
  await expect(checkConnection(sql)).rejects.toThrow('must lead to the primary');

  const primary = await Postgres.start();
  const either = open(`postgres://postgres@127.0.0.1:${postgres.port},127.0.0.1:${primary.port}/postgres`);
  expect(await either`select inet_server_port() as port`).toEqual([{ port: primary.port }]);
});
