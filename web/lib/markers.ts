const MEANINGS: [prefix: string, meaning: string][] = [
  ['[unsampled]', 'CPU or bytes that no sample covers, as in threads too short-lived to be sampled.'],
  ['[walk failed', 'The sample was taken, but its stack could not be read in full.'],
  ['[truncated]', 'The stack was too deep, so its outermost callers were cut.'],
  ['[trimmed]', 'Branches too light for summaries to keep. A shorter, recent range shows them.'],
  ['[stack table full]', "Samples that found no room in the agent's table of stacks."],
  ['[over quota]', "Stacks past the service's quota, which were counted but not stored."],
  ['[hidden]', 'Stacks in which every frame is hidden.'],
];

/** What a frame in square brackets stands for. */
export function markerMeaning(name: string): string | undefined {
  return MEANINGS.find(([prefix]) => name.startsWith(prefix))?.[1];
}
