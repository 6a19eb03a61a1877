// Reduces stacks to what an explanation needs of them, a frame at a time, so that shared prefixes are read once.
import type { RE2JS } from 're2js';
import { activityRank } from '../grouping.ts';
import type { FunctionInfo } from '../model.ts';
import type { Narrowing } from '../narrowing.ts';
import { libraryOf, originOf, packageOf, parsePrefixes } from '../packages.ts';
import { compilePatterns } from '../selector.ts';
import type { Measure } from './ledger.ts';

type Blocker = Extract<Measure, 'lock' | 'queue' | 'handoff'>;

/** Deeper own functions are charged to the last of these. */
const MAX_PATH = 256;
/** Classes that the JVM or a framework made, which are in no source file. */
const GENERATED = /\$\$(?:Lambda|SpringCGLIB|EnhancerBy|FastClassBy)/;
/** The outermost of these says what a thread waits for. One that is blocked in none of them waits for a monitor. */
const BLOCKERS: [Blocker, RegExp][] = [
  [
    'handoff',
    /^java\.(?:util\.concurrent\.(?:\w*Future\w*|ForkJoinTask|CountDownLatch)\.(?:get|join|await)|lang\.Thread\.join)$/,
  ],
  ['queue', /^java\.(?:lang\.Object\.wait|util\.concurrent\.(?:locks\.LockSupport\.park|\w+Queue\.|Semaphore\.))/],
  ['lock', /^java\.util\.concurrent\.locks\.(?:Reentrant|Stamped)/],
];

export interface Shape {
  /** As in a `Site`. With no own code, `call` is the innermost library. */
  path: readonly string[];
  call: string;
  blocker?: Blocker;
  activityRank: number;
  hasFocus: boolean;
  /** By function number. */
  children: Map<number, Shape>;
}

interface Traits {
  name: string;
  role: 'own' | 'other' | 'skipped';
  library?: string;
  blocker?: Blocker;
  activityRank: number;
}

export class StackShapes {
  readonly root: Shape;
  private readonly traits = new Map<number, Traits>();
  private readonly ownPrefixes: string[];
  private readonly hidden?: RE2JS;

  constructor(
    private readonly functionOf: (number: number) => FunctionInfo,
    private readonly narrowing: Narrowing,
  ) {
    this.root = { path: [], call: '', activityRank: 0, hasFocus: !narrowing.focus, children: new Map() };
    this.ownPrefixes = parsePrefixes(narrowing.ownPackages ?? '');
    [this.hidden] = compilePatterns(narrowing.hide ? [narrowing.hide] : []);
  }

  /** The shape of a stack with one more frame. */
  child(parent: Shape, functionNumber: number): Shape {
    let shape = parent.children.get(functionNumber);
    if (!shape) {
      shape = this.extended(parent, this.traitsOf(functionNumber));
      parent.children.set(functionNumber, shape);
    }
    return shape;
  }

  /** Also takes the number of a pool. */
  traitsOf(number: number): Traits {
    let traits = this.traits.get(number);
    if (traits) return traits;
    const info = this.functionOf(number);
    const { name, kind } = info;
    const origin = originOf(name, kind, this.ownPrefixes);
    const isSkipped = origin === 'unattributed' || GENERATED.test(name) || this.hidden?.matcher(name).find();
    traits = {
      name,
      role: isSkipped ? 'skipped' : origin === 'own' ? 'own' : 'other',
      library: origin === 'third-party' ? libraryOf(packageOf(name, kind)) : undefined,
      blocker: BLOCKERS.find(([, pattern]) => pattern.test(name))?.[0],
      activityRank: activityRank({ ...info, line: 0 }),
    };
    this.traits.set(number, traits);
    return traits;
  }

  private extended(parent: Shape, { name, role, library, ...traits }: Traits): Shape {
    let { path, call } = parent;
    if (role === 'own' && path.length < MAX_PATH) {
      // Recursion goes back to the function's first call, so that depths do not multiply the paths.
      const earlier = path.indexOf(name);
      if (earlier < 0) path = [...path, name];
      else if (earlier < path.length - 1) path = path.slice(0, earlier + 1);
      call = '';
    } else if (role === 'other') call = path.length > 0 ? call || name : (library ?? call);
    const next = {
      path,
      call,
      blocker: role === 'own' ? undefined : (parent.blocker ?? traits.blocker),
      activityRank: Math.max(parent.activityRank, traits.activityRank),
      hasFocus: parent.hasFocus || name === this.narrowing.focus,
    };
    const isSame = (Object.keys(next) as (keyof typeof next)[]).every((field) => next[field] === parent[field]);
    return isSame ? parent : { ...next, children: new Map() };
  }
}
