import { UserError } from '../../profile/errors.ts';
import type { Log } from '../../runtime/log.ts';
import { causeOf, errorCode, type Folder } from './folder.ts';

const VERSION = 1;
const MAX_BYTES = 64 << 20;

/** Something that the daemon remembers across restarts, as a JSON file in its own folder. */
export class StateFile<State extends object> {
  readonly state: State;

  constructor(
    private readonly folder: Folder,
    private readonly name: string,
    initial: State,
    log: Log,
  ) {
    let stored = { version: VERSION, state: {} };
    try {
      stored = { ...stored, ...JSON.parse(folder.read(name, MAX_BYTES).toString()) };
    } catch (error) {
      if (errorCode(error) !== 'ENOENT') {
        log.error(`${folder.shownPath}/${name} is damaged (${causeOf(error)}). It starts afresh.`);
      }
    }
    if (stored.version > VERSION) {
      throw new UserError(`A newer Fleetflame wrote ${folder.shownPath}/${name}. Upgrade, or use another --state.`);
    }
    this.state = { ...initial, ...stored.state };
  }

  save(isDurable = true): void {
    this.folder.write(this.name, [JSON.stringify({ version: VERSION, state: this.state })], { isDurable });
  }
}
