/** What to type to run steerq again. Outside a project that has it, npx would look for it in the registry. */
export function getCommandName({ npm_package_name, npm_command }: NodeJS.ProcessEnv = process.env): string {
  if (npm_package_name === 'steerq') return 'npm run steerq --';
  return npm_command ? 'npx steerq' : 'steerq';
}
