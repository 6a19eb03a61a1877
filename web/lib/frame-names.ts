import type { FrameKind } from '../../profile/model.ts';
import { classStart, isJava } from '../../profile/packages.ts';

const MEANINGS: [prefix: string, meaning: string][] = [
  ['[unsampled]', 'CPU or bytes that no sample covers, as in threads too short-lived to be sampled.'],
  ['[walk failed', 'The sample was taken, but its stack could not be read in full.'],
  ['[truncated]', 'The stack was too deep, so its outermost callers were cut.'],
  ['[trimmed]', 'Branches too light for summaries to keep. A shorter, recent range shows them.'],
  ['[stack table full]', "Samples that found no room in the agent's table of stacks."],
  ['[over quota]', "Stacks past the service's quota, which were counted but not stored."],
  ['[holder not sampled]', 'A thread held the lock, but no sample found it doing so, or it was a virtual thread.'],
  ['[no single holder]', 'Readers held the lock, or it was free and its next holder had yet to run.'],
  ['[hidden]', 'Stacks in which every frame is hidden.'],
  ['[no own code]', "Stacks with none of the service's own code, such as those of the JIT and of garbage collection."],
];

const CPP_METHOD = /.::([\w~]+)$/;

/** What a frame in square brackets stands for. */
export function markerMeaning(name: string): string | undefined {
  return MEANINGS.find(([prefix]) => name.startsWith(prefix))?.[1];
}

/** `java.util.HashMap.get` is `HashMap.get`, `java.util` and `get`. Other code has no package. */
export function splitName(name: string, kind: FrameKind): { short: string; packageName: string; method: string } {
  if (!isJava(name, kind) || !name.includes('.'))
    return { short: name, packageName: '', method: CPP_METHOD.exec(name.slice(-200))?.[1] ?? '' };
  const start = classStart(name);
  return {
    short: name.slice(start),
    packageName: name.slice(0, Math.max(0, start - 1)),
    method: name.slice(name.lastIndexOf('.') + 1),
  };
}
