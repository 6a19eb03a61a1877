import { quote, UserError } from '../../../profile/errors.ts';
import { isJfr } from '../../../profile/formats/jfr/headers.ts';
import { importJfr } from '../../../profile/formats/jfr/import.ts';
import { canonicalLabels, type Labels, parseLabelList, parseServiceName } from '../../../profile/labels.ts';
import { sum } from '../../../profile/model.ts';
import { isSnapshot } from '../../../profile/profile-types.ts';
import { parseTimeMs } from '../../../profile/time.ts';
import { explained, readUpload, unzipped } from '../read-upload.ts';
import type { ImportAnswer, ImportQuery } from './import-api.ts';
import { type NewPart, readNewChunks, UNREADABLE_JFR } from './import-chunks.ts';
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

async function readNewPart(store: RecordingStore, { body, parameters }: FileImport, scope: string): Promise<NewPart> {
  const bytes = unzipped(body);
  if (!isJfr(bytes)) return { file: readUpload(bytes, parameters), offsetMs: 0, chunks: [] };
  const periodNanos = parameters.rate && 1e9 / parameters.rate;
  return readNewChunks(store.sql, bytes, { service: parseServiceName(parameters.service), scope }, (storedBytes) =>
    storedBytes
      ? explained(UNREADABLE_JFR, () => importJfr(bytes, { periodNanos, storedBytes }))
      : readUpload(bytes, parameters),
  );
}

export async function importFile(store: RecordingStore, { body, parameters }: FileImport): Promise<ImportAnswer> {
  const { at, type, rate } = parameters;
  const service = parseServiceName(parameters.service);
  const labels = parseLabels(parameters.label);
  // To the store, 0 is no time at all.
  const atMs = at === undefined ? undefined : Math.max(1, parseTimeMs('at', at, Date.now()));
  // Receipts in users' databases hold the hash of exactly this and the body.
  const scope = JSON.stringify([service, labels, at, type, rate]);
  const { file, offsetMs, chunks, duplicate } = await readNewPart(store, { body, parameters }, scope);
  const startMs = atMs === undefined ? file.startMs : atMs + offsetMs;
  const storing = duplicate ? [duplicate] : store.store([scope, body], [{ ...file, service, labels, startMs }], chunks);
  // The body is hashed by now. Moving its memory to a buffer that nobody holds frees it while the profile is stored.
  structuredClone(body.buffer, { transfer: [body.buffer] });
  const [stored] = await storing;
  const types = file.profiles.map(({ type, unit, profile, slices }) => ({
    type,
    unit,
    // Snapshots are averaged, as in every answer.
    total: Math.round(sum(profile.weights) / (isSnapshot(type) && slices ? slices.length : 1)),
    samples: sum(profile.counts),
  }));
  return { service, format: file.format, ...stored, types, skipped: file.skipped, warnings: file.warnings ?? [] };
}
