import type { FastifyReply } from 'fastify';
import type { Keyring } from '../../runtime/access/keyring.ts';
import type { Sql } from '../../store/database.ts';
import type { Views } from './views/index.ts';

export type { Api } from '../../runtime/http.ts';

export interface QueryContext {
  /** For light statements. Whatever reads samples is a view. */
  sql: Sql;
  keyring: Keyring;
  /** Runs a view on a worker thread, over the services that the request's token covers, and stops it if the client leaves. */
  view<Name extends keyof Views>(
    name: Name,
    parameters: Parameters<Views[Name]>[1],
    reply: FastifyReply,
  ): Promise<Awaited<ReturnType<Views[Name]>>>;
}
