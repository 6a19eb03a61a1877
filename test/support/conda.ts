export { CACHE, condaPackage } from '../../scripts/conda.ts';
