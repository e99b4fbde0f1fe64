import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { resolvePackagePath } from '#libs/common';
import { createWorkspace, OK, readJson, runCommand } from './project.ts';

const MAX_INSTALL_BYTES = 150e6;

/** The tests that an installation passes, whatever its source. */
export function defineInstallationTests(project: string): void {
  test('takes under 150 MB', async () => {
    expect(Number.parseInt(await runCommand(project, ['du', '-sk', 'node_modules'])) * 1024).toBeLessThan(
      MAX_INSTALL_BYTES,
    );
  });

  test('brings only install scripts that are known not to report home', () => {
    const { packages } = readJson(join(project, 'package-lock.json'));

    const scripted = Object.keys(packages).filter((path) => packages[path].hasInstallScript);

    // It looks for its prebuilt binary among the installed packages.
    expect(scripted).toEqual(['node_modules/msgpackr-extract']);
  });

  test('has types that check with nothing else installed', async () => {
    const { cwd } = createWorkspace(project);
    const source = `
      import { Client, type SessionEvent } from 'steerq/client';
      import { defineLoop, type LoopRun } from 'steerq/runtime';
      import type { Tool } from 'steerq/tools';

      export const client = new Client({ url: 'http://127.0.0.1:4100' });
      export const loop = defineLoop((run: LoopRun) => run.sessionKey);
      export const tool: Tool<{ n: number }> = { name: 'double', execute: ({ n }, { callId }) => [callId, n * 2] };
      // @ts-expect-error The types have not decayed to any.
      export const type: SessionEvent['type'] = 'no.such.event';`;
    writeFileSync(join(cwd, 'use.ts'), source);
    cpSync(join(project, 'node_modules/steerq/dist/templates/tools.mjs'), join(cwd, 'tools.mjs'));
    const flags = '--noEmit --strict --checkJs --module nodenext --skipDefaultLibCheck use.ts tools.mjs'.split(' ');

    expect(await runCommand(cwd, ['node', resolvePackagePath('node_modules/typescript/bin/tsc'), ...flags])).toBe('');
  });

  test('runs in a Nest application of either module system, which then exits by itself', async () => {
    const { cwd } = createWorkspace(project);
    for (const file of ['host.mts', 'host.cts'])
      cpSync(resolvePackagePath('test/fixtures/nest-consumer.ts'), join(cwd, file));
    const tsc = resolvePackagePath('node_modules/typescript/bin/tsc');
    const flags = '--strict --module nodenext --experimentalDecorators --emitDecoratorMetadata --types node'.split(' ');
    const typeRoots = ['--typeRoots', resolvePackagePath('node_modules/@types')];

    expect(await runCommand(cwd, ['node', tsc, ...flags, ...typeRoots, 'host.mts', 'host.cts'])).toBe('');
    for (const file of ['host.mjs', 'host.cjs']) expect(await runCommand(cwd, ['node', file])).toBe('answered\n');
  }, 180_000);

  test('serves its pages, and answers chat and the client', async () => {
    const { cwd, steerq, serve } = createWorkspace(project);
    const { service, url } = await serve();

    for (const page of ['/', '/docs', '/admin/queues']) {
      const html = await (await fetch(url + page)).text();
      const base = new URL(/<base href="(.*?)"/.exec(html)?.[1] ?? page, url);
      const assets = [...html.matchAll(/(?:src|href)="([^":]+\.(?:js|css))[?"]/g)].map(([, to]) => new URL(to, base));
      const found = await Promise.all(assets.map(async (asset) => (await fetch(asset, { method: 'HEAD' })).status));
      expect({ page, statuses: new Set(found) }).toEqual({ page, statuses: new Set([200]) });
    }

    const chat = steerq(['chat', '--url', url]);
    chat.child.stdin.end('hello\n');
    const script = `
        import { Client } from 'steerq/client';
        import { defineLoop } from 'steerq/runtime';
        import 'steerq/tools';
        const { status } = await new Client({ url: '${url}' }).session('k').ask('hi');
        console.log(status, typeof defineLoop);`;
    expect(await runCommand(cwd, ['node', '--input-type=module', '-e', script])).toBe('answered function\n');
    expect(await chat.waitForExit()).toEqual(OK);
    expect(chat.output).toMatch(/\[demo model\]/);
    expect(await service.terminate()).toEqual(OK);
  });

  test('plays the demo', async () => {
    const demo = createWorkspace(project).steerq(['demo']);

    expect(await demo.waitForExit()).toEqual(OK);
    expect(demo.output.match(/^\w+(?=: )/gm)).toEqual(['steer', 'followup', 'collect', 'interrupt', 'background']);
  });
}
