import type { ReactNode } from 'react';
import type { Selection } from '../../lib/use-selection.ts';
import { CostByLabel } from './cost-by-label.tsx';
import { Libraries } from './libraries.tsx';
import { Sightings } from './sightings.tsx';

export function CodeView({ selection }: { selection: Selection }): ReactNode {
  return (
    <div className="code-page fill">
      <Libraries selection={selection} />
      <Sightings selection={selection} />
      <CostByLabel selection={selection} />
    </div>
  );
}
