import { createHash } from 'node:crypto';
import { quote, UserError } from '../../profile/errors.ts';
import { canonicalLabels, checkServiceName, type Labels, parseLabel } from '../../profile/labels.ts';
import { sum } from '../../profile/model.ts';
import { stackIds } from '../../profile/stack-id.ts';
import { parseTimeMs } from '../../profile/time.ts';
import { serveTasks, threadSettings } from '../../runtime/threads.ts';
import { connect, type DatabaseAddress } from '../../store/database.ts';
import { idsOf, type NewWindow, type Quotas } from '../../store/write/new-window.ts';
import { WindowWriter } from '../../store/write/window-writer.ts';
import type { ImportAnswer, ImportQuery } from './import-api.ts';
import { readUpload } from './read-upload.ts';

export interface ImportSettings {
  database: DatabaseAddress;
  quotas: Quotas;
}

const { database, quotas } = threadSettings<ImportSettings>();
const writer = new WindowWriter(connect(database, 2), quotas, 16 << 20);

function parseLabels(pairs: string[] = []): Labels {
  const labels = new Map<string, string>();
  for (const [name, value] of pairs.map(parseLabel)) {
    if ((labels.get(name) ?? value) !== value)
      throw new UserError(`The label ${quote(name)} has two values. Give it one.`);
    labels.set(name, value);
  }
  return canonicalLabels(Object.fromEntries(labels));
}

async function importFile({ body, parameters }: { body: Uint8Array; parameters: ImportQuery }): Promise<ImportAnswer> {
  const { service, at, type, rate } = parameters;
  checkServiceName(service);
  const labels = parseLabels(parameters.label);
  const nowMs = Date.now();
  const atMs = at === undefined ? undefined : parseTimeMs('at', at, nowMs);
  const file = readUpload(body, parameters);

  const durationMs = Math.max(1, file.durationMs);
  const identity = JSON.stringify([service, labels, at, type, rate]);
  const shared = {
    runId: createHash('sha256').update(identity).update(body).digest().subarray(0, 16),
    startMs: atMs ?? (file.startMs || nowMs - durationMs),
    fallbackStartMs: nowMs - durationMs,
    ...{ sequence: 0, labels, runStartMs: 0, durationMs, failedSamples: 0, droppedSamples: 0 },
  };
  const windows = file.profiles.map(({ profile, ...typed }): NewWindow => {
    const { functions, stacks, counts, weights } = profile;
    const supplied = new Map(stacks.map((frames, position) => [position, { functions, frames }]));
    return { ...shared, ...typed, stackIds: idsOf(stackIds(profile)), counts, weights, supplied };
  });
  const results = await writer.write(service, windows);
  const [first] = results;
  if (first.outcome === 'needs-stacks') throw new Error('An import supplies all of its stacks.');
  return {
    service,
    format: file.format,
    duplicate: first.outcome === 'duplicate',
    moved: first.outcome === 'stored' && first.isMoved,
    overQuota: results.some((result) => result.outcome === 'stored' && result.isOverQuota),
    fromMs: first.startMs,
    toMs: first.startMs + durationMs,
    types: windows.map((w) => ({ type: w.type, unit: w.unit, total: sum(w.weights), samples: sum(w.counts) })),
    skipped: file.skipped,
  };
}

const tasks = { importFile };
export type ImportTasks = typeof tasks;
export default serveTasks(tasks);
