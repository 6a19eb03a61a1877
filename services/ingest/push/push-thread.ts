import { checkWithin, type ServiceLimit } from '../../../profile/access.ts';
import { serveTasks, threadSettings } from '../../../runtime/threads.ts';
import { connect } from '../../../store/database.ts';
import { PUSH } from '../../../store/receipts.ts';
import type { ImportSettings } from '../import/import-thread.ts';
import { RecordingStore } from '../import/recording-store.ts';
import type { DecodedPush } from './decoded.ts';
import { decodeIngest, type IngestPush } from './ingest-form.ts';
import { LabelValues } from './label-limits.ts';
import { decodeOtlp, type OtlpPush } from './otlp.ts';
import { decodePusher, type PusherPush } from './pusher.ts';

export interface PushResult {
  outcome: 'stored' | 'duplicate' | 'empty' | 'moved' | 'over-quota';
  notice?: string;
}

interface Limited<Push> {
  push: Push;
  limit: ServiceLimit;
}

const { database, quotas } = threadSettings<ImportSettings>();
const store = new RecordingStore(connect(database, 2), quotas, PUSH);
const labelValues = new LabelValues(store.sql);

async function save(push: DecodedPush, limit: ServiceLimit): Promise<PushResult> {
  const { identity, recordings, chunks, notice } = push;
  for (const { service } of recordings) checkWithin(limit, service);
  if (push.isRepeated) return { outcome: 'duplicate' };
  // An idle process sends profiles with no samples, which is no error.
  const filled = recordings.filter(({ profiles }) => profiles.some(({ profile }) => profile.stacks.length > 0));
  if (filled.length === 0) return { outcome: 'empty', notice };
  for (const recording of filled) await labelValues.cap(recording);
  const stored = await store.store(identity, filled, chunks);
  if (stored.every(({ duplicate }) => duplicate)) return { outcome: 'duplicate' };
  if (stored.some(({ overQuota }) => overQuota)) return { outcome: 'over-quota', notice };
  return { outcome: stored.some(({ moved }) => moved) ? 'moved' : 'stored', notice };
}

/** One for each protocol. */
const tasks = {
  ingest: async ({ push, limit }: Limited<IngestPush>) => save(await decodeIngest(push, store.sql), limit),
  'push.v1': async ({ push, limit }: Limited<PusherPush>) => save(decodePusher(push), limit),
  otlp: async ({ push, limit }: Limited<OtlpPush>) => save(decodeOtlp(push), limit),
};
export type PushTasks = typeof tasks;
export default serveTasks(tasks);
