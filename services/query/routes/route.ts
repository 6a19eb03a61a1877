import type { FastifyReply, FastifyRequest, RouteShorthandOptions } from 'fastify';
import type { Static, TObject, TSchema } from 'typebox';
import type { Grant } from '../../../profile/access.ts';
import type { Keyring } from '../../../runtime/access/keyring.ts';
import { type Access, READ } from '../../../runtime/access/needs.ts';
import type { Sql } from '../../../store/database.ts';
import type { Reader } from '../../../store/selection/reader.ts';

/** Reads samples or takes long, and so runs on a worker thread. It may be started over, and must change nothing. */
export type View<Input, Output> = (reader: Reader, input: Input) => Promise<Output>;

/** What a handler is given. */
export interface Call<Query = unknown, Params = unknown, Body = unknown, Input = never, Output = unknown> {
  query: Query;
  params: Params;
  body: Body;
  grant: Grant;
  request: FastifyRequest;
  reply: FastifyReply;
  /** For light statements. Whatever reads samples is a view. */
  sql: Sql;
  keyring: Keyring;
  /** Runs the route's view over the services that the token covers, and stops it if the client leaves. */
  view(input: Input): Promise<Output>;
}

type Answered<Answer> = Answer extends TSchema ? Static<Answer> : unknown;

/** All that there is to say of a route. Its checks, its page in OpenAPI and its threads' task follow from this. */
export interface Route<
  Query extends TSchema = TSchema,
  Params extends TSchema = TSchema,
  Body extends TSchema = TSchema,
  Answer extends TSchema | undefined = TSchema | undefined,
  Input = never,
  Output = unknown,
> {
  method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  /** Under `/api/v1/`, unless it starts with a slash. */
  path: string;
  /** OpenAPI lists the routes that have one. */
  summary?: string;
  access: Access;
  query?: Query;
  params?: Params;
  body?: Body;
  /** Refuses a body with a field that its schema lacks. A misspelt `service` would make a token for all. */
  isStrict?: true;
  /** The answer's schema, if it is JSON. */
  answer?: Answer;
  /** For OpenAPI, of an answer that is a file. */
  file?: { description: string; content: object };
  /** Default: 200. */
  status?: 201 | 204;
  /** It speaks the Connect protocol: its body stays bytes, and its errors take that form. */
  isConnect?: true;
  options?: RouteShorthandOptions;
  view?: View<Input, Output>;
  /** Whether the view needs only sums and labels. It then runs on a thread that no merging of stacks holds up. */
  readsNoStacks?(input: Input): boolean;
  handle(
    call: Call<Static<Query>, Static<Params>, Static<Body>, Input, Output>,
  ): Answered<Answer> | Promise<Answered<Answer>>;
}

/** Checks a handler against its route's schemas, and then forgets their types, so that routes fit in one list. */
export function route<
  Query extends TObject,
  Params extends TObject,
  Body extends TObject,
  Answer extends TSchema | undefined = undefined,
  Input = never,
  Output = unknown,
>(definition: Route<Query, Params, Body, Answer, Input, Output>): Route {
  return definition as unknown as Route;
}

/** A `GET` that any reader may call, and that a view answers. */
export function viewRoute<Query extends TObject, Answer extends TSchema>(definition: {
  path: string;
  summary: string;
  query: Query;
  answer: Answer;
  view: View<Static<Query>, Static<Answer>>;
  readsNoStacks?(query: Static<Query>): boolean;
}): Route {
  return { ...definition, method: 'GET', access: READ, handle: ({ query, view }) => view(query as never) };
}

export function urlOf(path: string): string {
  return path.startsWith('/') ? path : `/api/v1/${path}`;
}

/** What a route is called between threads. */
export function keyOf({ method, path }: Route): string {
  return `${method} ${path}`;
}
