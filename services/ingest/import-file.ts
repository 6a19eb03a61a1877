import { quote, UserError } from '../../profile/errors.ts';
import { FOREIGN_UNITS } from '../../profile/formats/collapsed-read.ts';
import { canonicalLabels, type Labels, parseLabelList, parseServiceName } from '../../profile/labels.ts';
import { sum } from '../../profile/model.ts';
import { parseTimeMs } from '../../profile/time.ts';
import type { ImportAnswer, ImportQuery } from './import-api.ts';
import { readUpload } from './read-upload.ts';
import type { RecordingStore } from './recording-store.ts';

export interface FileImport {
  /** It must have its memory to itself, and is empty afterwards. */
  body: Uint8Array<ArrayBuffer>;
  parameters: ImportQuery;
}

function parseLabels(pairs: string[] = []): Labels {
  const labels = new Map<string, string>();
  for (const [name, value] of pairs.flatMap(parseLabelList)) {
    if ((labels.get(name) ?? value) !== value)
      throw new UserError(`The label ${quote(name)} has two values. Give it one.`);
    labels.set(name, value);
  }
  return canonicalLabels(Object.fromEntries(labels));
}

export async function importFile(store: RecordingStore, { body, parameters }: FileImport): Promise<ImportAnswer> {
  const { at, type, rate } = parameters;
  const service = parseServiceName(parameters.service);
  const labels = parseLabels(parameters.label);
  // To the store, 0 is no time at all.
  const atMs = at === undefined ? undefined : Math.max(1, parseTimeMs('at', at, Date.now()));
  const file = readUpload(body, parameters);
  const [first] = file.profiles;
  // Earlier releases took such text for counts, and a type of a service has one unit.
  if (file.format === 'collapsed' && !rate && FOREIGN_UNITS.has(first.type))
    first.unit = (await store.unitOf(service, first.type)) ?? first.unit;
  // Receipts in users' databases hold the hash of exactly this.
  const identity = [JSON.stringify([service, labels, at, type, rate]), body];
  const storing = store.store(identity, [{ ...file, service, labels, startMs: atMs ?? file.startMs }]);
  // The body is hashed by now. Moving its memory to a buffer that nobody holds frees it while the profile is stored.
  structuredClone(body.buffer, { transfer: [body.buffer] });
  const [stored] = await storing;
  const types = file.profiles.map(({ type, unit, profile }) => ({
    type,
    unit,
    total: sum(profile.weights),
    samples: sum(profile.counts),
  }));
  return { service, format: file.format, ...stored, types, skipped: file.skipped, warnings: file.warnings ?? [] };
}
