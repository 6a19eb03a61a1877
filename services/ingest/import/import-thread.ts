import { serveTasks, threadSettings } from '../../../runtime/threads.ts';
import { connect, type DatabaseAddress } from '../../../store/database.ts';
import type { Quotas } from '../../../store/write/commit.ts';
import { type FileImport, importFile } from './import-file.ts';
import { RecordingStore } from './recording-store.ts';

export interface ImportSettings {
  database: DatabaseAddress;
  quotas: Quotas;
}

const { database, quotas } = threadSettings<ImportSettings>();
const store = new RecordingStore(connect(database, 2), quotas);

/** Each task decodes a body and stores what it holds, so decoded profiles never cross between threads. */
const tasks = {
  importFile: (input: FileImport) => importFile(store, input),
};
export type ImportTasks = typeof tasks;
export default serveTasks(tasks);
