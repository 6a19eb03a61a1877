import type { ReactNode } from 'react';
import { Link } from '../components/link.tsx';
import { NoSamples } from '../components/no-samples.tsx';
import { Loaded, Trust, Warning } from '../components/states.tsx';
import { change, useParameter } from '../lib/location.ts';
import { typeOf } from '../lib/query-text.ts';
import { type Selection, selectionLink } from '../lib/use-selection.ts';
import { type FlameOptions, FlameView } from './flame-view.tsx';
import { type FlameParameters, useFlameTree, useSearchedTree } from './use-flame-tree.ts';

interface FlameGraphProps extends FlameOptions {
  parameters: Selection & FlameParameters;
  /** The parameter of the URL that holds the zoom. */
  zoomParameter: string;
}

/** The flame graph of a selection, which fetches detail as it is zoomed and searched. */
export function FlameGraph({ parameters, zoomParameter, ...options }: FlameGraphProps): ReactNode {
  const zoomKey = useParameter(zoomParameter);
  const { whole, shown, isRefining, detailError } = useFlameTree(parameters, zoomKey);
  const searched = useSearchedTree(whole.isPlaceholderData ? undefined : shown, options.search);
  const tree = searched.data ?? shown;
  const { query } = parameters;
  return (
    <Loaded result={whole}>
      {({ answer }) =>
        tree && answer.total > 0 ? (
          <>
            {detailError && <Warning>Finer detail did not load. {detailError.message}</Warning>}
            {searched.error && <Warning>Frames too fine to draw were not searched. {searched.error.message}</Warning>}
            <FlameView
              {...options}
              tree={tree}
              type={typeOf(query)}
              zoomKey={zoomKey}
              onZoom={(key, isToMatch) => change({ [zoomParameter]: key, ...(!isToMatch && { fn: undefined }) })}
              isRefining={isRefining || whole.isPlaceholderData}
              linksOf={(name) => (
                <Link to="/function" changes={{ ...selectionLink(parameters), name }} className="button small">
                  Lines and callers
                </Link>
              )}
            />
          </>
        ) : (
          <>
            <NoSamples query={query} basis={answer} />
            <Trust basis={answer} />
          </>
        )
      }
    </Loaded>
  );
}
