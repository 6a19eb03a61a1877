import type { Group } from '../../../store/catalog.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import type { Service } from '../../../store/services.ts';

/** What the checks of one service work with. */
export interface Inspection {
  reader: Reader;
  service: Service;
  /** Those of all its types. */
  groups: Group[];
  nowMs: number;
  /** How often detectors run. Their checks are spaced in multiples of it. */
  intervalMs: number;
}

/** Looks for one kind of finding. It spaces its costly checks with `claimCheck`, and reports with `insertFinding`. */
export type Detector = (inspection: Inspection) => Promise<void>;
