import { serveTasks, threadSettings } from '../../runtime/threads.ts';
import { connect, type DatabaseAddress } from '../../store/database.ts';
import { SampleReader } from '../../store/read/sample-reader.ts';
import { expire } from './expire.ts';
import { summarise, total } from './jobs.ts';

export interface JobThreadSettings {
  database: DatabaseAddress;
  cacheBytes: number;
  maxStorageBytes?: number;
}

const { database, cacheBytes, maxStorageBytes } = threadSettings<JobThreadSettings>();
const sql = connect(database, 3);
const stores = { sql, samples: new SampleReader(sql, cacheBytes) };

const tasks = {
  summarise: (serviceId: number, isCancelled: () => boolean) => summarise(stores, serviceId, Date.now(), isCancelled),
  total: (serviceId: number, isCancelled: () => boolean) => total(stores, serviceId, Date.now(), isCancelled),
  expire: () => expire(sql, Date.now(), maxStorageBytes),
};
export type JobTasks = typeof tasks;
export default serveTasks(tasks);
