import type { Held, Snapshot } from '../profile/findings/leaks.ts';
import { tagValue } from '../profile/model.ts';
import { type Origin, originOf } from '../profile/packages.ts';
import { AGE_TAG } from '../profile/tags.ts';
import { type Entries, FIRST_OWN_STACK } from './codecs/entries.ts';
import type { FunctionNames } from './function-names.ts';
import type { Dictionary } from './read/dictionary.ts';
import type { Reader } from './selection/reader.ts';
import type { Service } from './services.ts';
import { readEntries, type WindowRow } from './windows.ts';

/** The agent ends an object's age with this until it has outlived a collection of the old generation. */
const UNCONFIRMED_SUFFIX = '-unconfirmed';
/** Whose frame to blame for a stack, from the least fit to the most. */
const BLAME: Origin[] = ['unattributed', 'runtime', 'jdk', 'third-party', 'own'];

/** The function numbers of an entry's stack, leaf first. */
function* functionsOf({ functions, frames, parents }: Dictionary, { own }: Entries, stack: number): Generator<number> {
  let node = stack;
  for (; node >= FIRST_OWN_STACK; node = own.parents[node - FIRST_OWN_STACK])
    yield functions[own.frames[node - FIRST_OWN_STACK]];
  for (; node !== 0; node = parents[node]) yield functions[frames[node]];
}

function snapshotOf(window: WindowRow, entries: Entries, dictionary: Dictionary, names: FunctionNames): Snapshot {
  const ranks = new Map<number, number>();
  const rankOf = (number: number): number => {
    if (!ranks.has(number)) {
      const { name, kind } = names.get(number);
      ranks.set(number, BLAME.indexOf(originOf(name, kind, [])));
    }
    return ranks.get(number) ?? 0;
  };
  const ages = entries.tags.find(({ tag }) => tag === AGE_TAG);
  const isConfirmed = ages?.values.map((value) => !tagValue(names.get(Number(value))).endsWith(UNCONFIRMED_SUFFIX));
  const byFunction = new Map<string, Held>();
  for (const [entry, stack] of entries.stacks.entries()) {
    let blamed = 0;
    for (const number of functionsOf(dictionary, entries, stack)) {
      if (blamed === 0 || rankOf(number) > rankOf(blamed)) blamed = number;
      if (BLAME[rankOf(blamed)] === 'own') break;
    }
    if (blamed === 0) continue;
    const { name } = names.get(blamed);
    const held = byFunction.get(name) ?? { bytes: 0, confirmedBytes: 0, samples: 0 };
    held.bytes += entries.weights[entry];
    held.samples += entries.counts[entry];
    if (ages && isConfirmed?.[ages.places[entry] - 1]) held.confirmedBytes += entries.weights[entry];
    byFunction.set(name, held);
  }
  return { atMs: window.startMs + window.durationMs, byFunction };
}

/**
 * Windows of `live`, oldest first, with each stack charged to its deepest function of the service's own code or, failing
 * that, of a library's or the JDK's. Only the agent's windows say what is confirmed.
 */
export async function readLiveSnapshots(reader: Reader, service: Service, windows: WindowRow[]): Promise<Snapshot[]> {
  const { samples } = reader.caches;
  const serviceId = service.id;
  samples.follow(service);
  const snapshots: Snapshot[] = [];
  for await (const [dictionary, ofDictionary] of samples.byDictionary(serviceId, windows, reader.checkpoint)) {
    const names = await samples.names(serviceId);
    for await (const some of readEntries(reader.sql, serviceId, ofDictionary)) {
      for (const [window, entries] of some) snapshots.push(snapshotOf(window, entries, dictionary, names));
      await reader.checkpoint();
    }
  }
  return snapshots.sort((a, b) => a.atMs - b.atMs);
}
