import { type FunctionInfo, sum } from '../../../profile/model.ts';
import {
  isJava,
  libraryOf,
  ORIGINS,
  type Origin,
  originOf,
  packageOf,
  parsePrefixes,
} from '../../../profile/packages.ts';
import type { ServiceTable } from '../../../store/selection/function-tables.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { select } from '../../../store/selection/selection.ts';
import {
  type CodeAnswer,
  type CodeQuery,
  type SightingsAnswer,
  type SightingsQuery,
  withUsualOwn,
} from '../api/code-schema.ts';
import { byName, bySelf, byTotal, type Cost } from './functions-view.ts';

interface Group {
  name: string;
  origin: Origin;
  services: Set<string>;
  functions: Cost[];
}

async function groupsOf(reader: Reader, tables: ServiceTable[], parameters: CodeQuery): Promise<Group[]> {
  const { groupBy, ownPackages = '' } = withUsualOwn(parameters);
  const ownPrefixes = parsePrefixes(ownPackages);
  const groups = new Map<string, Group>();
  // Services share most of their functions, so each is placed once.
  const placed = new Map<string, { group: Group; cost: Cost }>();
  for (const { service, rows } of tables) {
    await reader.checkpoint();
    for (const { name, kind, self, total } of rows) {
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
export async function code(reader: Reader, parameters: CodeQuery): Promise<CodeAnswer> {
  const { figures, tables } = await (await select(reader, withUsualOwn(parameters))).byService();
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
    ...figures,
    origins: ORIGINS.map((origin) => ({ origin, self: sum(ofOrigin(origin).map(({ self }) => self)) })),
    groupCount: listed.length,
    groups: listed.toSorted((a, b) => b.self - a.self || byName(a, b)).slice(0, parameters.limit),
  };
}

/** The dotted name in a stack trace's line, a class file's path, or an advisory's `C#m` or `C::m`. */
function dottedName(text: string): string {
  const bare = text.replace(/^at\s+/, '').replace(/(?<=[\w>$])\(.*$/s, '');
  // Only a stack trace has dots after its last slash: what is before it names a class loader and a module.
  const inTrace = /^[^\s:]*\/(?!0x)([^/]+\.[^/]+\.[^/]+)$/.exec(
    bare.replace(/\.(?:class|java|kt|scala|groovy)$/, ''),
  )?.[1];
  return (inTrace ?? bare)
    .replace(/^.*(?:\.[jw]ar[!:]\/?|(?:^|\/)classes\/(?:(?:java|kotlin|scala)\/main\/)?|(?:^|\/)src\/main\/\w+\/)/s, '')
    .replace(/\.(?:class|java|kt|scala|groovy)$/, (suffix) => (bare.includes('/') || suffix === '.class' ? '' : suffix))
    .replace(/(?<=\w)[./]?\*+$/, '')
    .replace(/[/#$]|::/g, '.');
}

/** Java names match in any letter case. Others match as written, or a class `Bitmap` would be seen in the JVM's `BitMap`. */
function matcherOf(text: string): (frame: FunctionInfo) => boolean {
  const written = text.trim();
  const wanted = (dottedName(written) || written).toLowerCase();
  const isCaseless = written === written.toLowerCase();
  return ({ name, kind }) =>
    isJava(name, kind)
      ? name.toLowerCase().replaceAll('$', '.').includes(wanted)
      : (isCaseless ? name.toLowerCase() : name).includes(written);
}

export async function sightings(reader: Reader, parameters: SightingsQuery): Promise<SightingsAnswer> {
  const { figures, tables } = await (await select(reader, parameters)).byService();
  const isMatch = matcherOf(parameters.name);
  const services = tables.flatMap(({ service, total, rows }) => {
    const found = rows.filter(isMatch);
    if (found.length === 0) return [];
    const self = sum(found.map((row) => row.self));
    const costliest = found.sort(byTotal).slice(0, parameters.limit);
    return [{ name: service, selectionTotal: total, self, functionCount: found.length, functions: costliest }];
  });
  services.sort((a, b) => b.functions[0].total - a.functions[0].total || byName(a, b));
  return { ...figures, servicesSearched: tables.length, services };
}
