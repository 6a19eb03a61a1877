import { sum } from '../../../profile/model.ts';
import { libraryOf, ORIGINS, type Origin, originOf, packageOf, parsePrefixes } from '../../../profile/packages.ts';
import { functionTables, type ServiceTable } from '../../../store/selection/function-tables.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import {
  type CodeAnswer,
  type CodeQuery,
  type SightingsAnswer,
  type SightingsQuery,
  withUsualOwn,
} from '../api/code.ts';
import { byName, bySelf, byTotal, type Cost } from './orders.ts';

interface Group {
  name: string;
  origin: Origin;
  services: Set<string>;
  functions: Cost[];
}

async function groupsOf(reader: Reader, tables: ServiceTable[], { groupBy, own = '' }: CodeQuery): Promise<Group[]> {
  const ownPrefixes = parsePrefixes(own);
  const groups = new Map<string, Group>();
  // Services share most of their functions, so each is placed once.
  const placed = new Map<string, { group: Group; cost: Cost }>();
  for (const { service, functions } of tables) {
    await reader.checkpoint();
    for (const { name, kind, self, total } of functions) {
      let place = placed.get(name);
      if (!place) {
        const origin = originOf(name, kind, ownPrefixes);
        const packageName = packageOf(name, kind);
        const groupName = groupBy === 'library' ? libraryOf(packageName) : packageName;
        const key = `${origin} ${groupName}`;
        const group = groups.get(key) ?? { name: groupName, origin, services: new Set(), functions: [] };
        place = { group, cost: { name, self: 0, total: 0 } };
        group.functions.push(place.cost);
        groups.set(key, group);
        placed.set(name, place);
      }
      place.group.services.add(service);
      place.cost.self += self;
      place.cost.total += total;
    }
  }
  return [...groups.values()];
}

/** Only self weights add up over a package: totals would count a stack once for each of its frames there. */
async function code(reader: Reader, parameters: CodeQuery): Promise<CodeAnswer> {
  const { basis, tables } = await functionTables(reader, withUsualOwn(parameters));
  const groups = (await groupsOf(reader, tables, parameters)).map(({ name, origin, services, functions }) => ({
    name,
    origin,
    self: sum(functions.map(({ self }) => self)),
    functions: functions.length,
    services: services.size,
    costliest: functions.reduce((most, cost) => (bySelf(cost, most) < 0 ? cost : most)).name,
  }));
  const ofOrigin = (origin: Origin): typeof groups => groups.filter((group) => group.origin === origin);
  const listed = parameters.origin ? ofOrigin(parameters.origin) : groups;
  return {
    ...basis,
    total: sum(tables.map(({ total }) => total)),
    origins: ORIGINS.map((origin) => ({ origin, self: sum(ofOrigin(origin).map(({ self }) => self)) })),
    groupCount: listed.length,
    groups: listed.toSorted((a, b) => b.self - a.self || byName(a, b)).slice(0, parameters.limit),
  };
}

async function sightings(reader: Reader, parameters: SightingsQuery): Promise<SightingsAnswer> {
  const { basis, tables } = await functionTables(reader, parameters);
  // Advisories and stack traces write `a/b/C`, `C#m`, `C::m` and `C.m(C.java:1)`.
  const written = parameters.name.trim().toLowerCase();
  const dotted = written.replace(/\/|#|::/g, '.').replace(/(?<=\w)(\(.*|\.?\*+)$/, '');
  const services = tables.flatMap(({ service, total, functions }) => {
    const found = functions.filter(({ name }) => [written, dotted].some((text) => name.toLowerCase().includes(text)));
    if (found.length === 0) return [];
    const self = sum(found.map((row) => row.self));
    const costliest = found.sort(byTotal).slice(0, parameters.limit);
    return [{ name: service, selectionTotal: total, self, functionCount: found.length, functions: costliest }];
  });
  services.sort((a, b) => b.functions[0].total - a.functions[0].total || byName(a, b));
  return { ...basis, servicesSearched: tables.length, services };
}

export const codeViews = { code, sightings };
