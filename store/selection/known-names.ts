// A misspelt name would read as "no cost". Only what a client sent is checked, never a view's own selections.
import { isWithin, type ServiceLimit } from '../../profile/access.ts';
import { SERVICE_LABEL } from '../../profile/labels.ts';
import { isTag } from '../../profile/model.ts';
import { FUNCTION_ADVICE, isFunctionName, NearestNames } from '../../profile/nearest.ts';
import { type Matcher, matchesAll, parseQuery } from '../../profile/selector.ts';
import { listAgents } from '../agents.ts';
import type { Sql } from '../database.ts';
import { listServiceNames, listServices, type Service } from '../services.ts';
import type { Reader } from './reader.ts';

/** The most functions that are searched for the nearest. */
const MAX_SEARCHED = 200_000;
const NAMES_A_STEP = 2000;

/** A service exists from its JVM's first report, which comes before its first window. */
export async function checkService(access: { sql: Sql; limit: ServiceLimit }, name: string): Promise<void> {
  const { sql, limit } = access;
  // Postgres has no text that holds a zero.
  if (isWithin(limit, name) && !name.includes('\0')) {
    if ((await listServiceNames(sql, [name])).length > 0) return;
    const { jvms } = await listAgents(sql, { service: name, limit: 1 }, Date.now(), limit);
    if (jvms[0]?.service === name) return;
  }
  const known = (await listServiceNames(sql, limit)).map((service) => service.name);
  const advice = known.length > 0 ? '"fleetflame services" lists them.' : 'None has sent a profile yet.';
  throw new NearestNames(name).add(known).error('service', advice);
}

async function checkFunction(reader: Reader, services: Service[], name: string): Promise<void> {
  const { samples } = reader.caches;
  for (const service of services) {
    samples.follow(service);
    if ((await samples.names(service.id)).find(name).size > 0) return;
    await reader.checkpoint();
  }
  const nearest = new NearestNames(name);
  let searched = 0;
  for (const { id } of services) {
    if (searched >= MAX_SEARCHED) break;
    const names = await samples.names(id);
    for (let number = 1; number <= names.count && searched < MAX_SEARCHED; number++) {
      const info = names.get(number);
      if (!isTag(info.kind)) nearest.add([info.name]);
      if (++searched % NAMES_A_STEP === 0) await reader.checkpoint();
    }
  }
  throw nearest.error('function', FUNCTION_ADVICE);
}

/** Throws unless each service that the queries name exists, and one that they select has had each function. */
export async function checkNames(reader: Reader, queries: string[], functions: (string | undefined)[]): Promise<void> {
  const selectors = queries.map((query) => parseQuery(query).matchers.filter(({ label }) => label === SERVICE_LABEL));
  const isName = ({ operator, value }: Matcher): boolean => operator === '=' && value !== '';
  const named = selectors.flatMap((matchers) => matchers.filter(isName).map(({ value }) => value));
  for (const name of new Set(named)) await checkService(reader, name);

  const wanted = new Set(functions.filter(isFunctionName));
  if (wanted.size === 0) return;
  const selected = (await listServiceNames(reader.sql, reader.limit))
    .map(({ name }) => name)
    .filter((name) => selectors.some((matchers) => matchesAll(matchers, { [SERVICE_LABEL]: name })));
  const services = await listServices(reader.sql, selected);
  for (const name of services.length > 0 ? wanted : []) await checkFunction(reader, services, name);
}
