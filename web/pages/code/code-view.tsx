import type { ReactNode } from 'react';
import { CostByLabel } from './cost-by-label.tsx';
import { Libraries } from './libraries.tsx';
import { Sightings } from './sightings.tsx';

export function CodeView(): ReactNode {
  return (
    <div className="code-page fill">
      <Libraries />
      <Sightings />
      <CostByLabel />
    </div>
  );
}
