import { getPriority, setPriority } from 'node:os';
import { floorTo } from '../../profile/time.ts';
import { serveTasks, threadSettings } from '../../runtime/threads.ts';
import { connect, type DatabaseAddress } from '../../store/database.ts';
import { Converter } from '../../store/format1/convert.ts';
import { FINE_TOTALS_SPAN_MS } from '../../store/instance-totals.ts';
import { SampleReader } from '../../store/read/sample-reader.ts';
import { type FindJob, find } from './findings/find.ts';
import { summarise, total } from './jobs.ts';
import { SETTLE_MS } from './pending.ts';

export interface JobThreadSettings {
  database: DatabaseAddress;
  cacheBytes: number;
}

// On Linux this is the thread's own priority, so ingest and queries on the same cores come first.
setPriority(Math.min(19, getPriority() + 5));

const { database, cacheBytes } = threadSettings<JobThreadSettings>();
const sql = connect(database, 5);
const stores = { sql, samples: new SampleReader(sql, cacheBytes) };

const tasks = {
  summarise: (serviceId: number, isCancelled: () => boolean) => summarise(stores, serviceId, Date.now(), isCancelled),
  total: (serviceId: number, isCancelled: () => boolean) =>
    total(stores, serviceId, Date.now(), isCancelled, floorTo(Date.now() - SETTLE_MS, FINE_TOTALS_SPAN_MS)),
  convert: (_: undefined, isCancelled: () => boolean) => new Converter(sql).run(isCancelled),
  find: (job: FindJob, isCancelled: () => boolean) => find(stores, job, Date.now(), isCancelled),
};
export type JobTasks = typeof tasks;
export default serveTasks(tasks);
