import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { chromium, type Browser } from 'playwright-core';
import { unpackWithApt } from '#libs/redis/embedded';

const EXECUTABLE_NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

const OFFLINE_FLAGS = [
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--disable-quic',
  '--no-first-run',
  '--no-pings',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
];

const LAUNCHER_SCRIPT = `#!/bin/sh
script_directory=\${0%/*}
for lib in "$script_directory"/root/usr/lib/*-linux-* "$script_directory"/root/lib/*-linux-*; do
  export LD_LIBRARY_PATH="$lib:$lib/pulseaudio\${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
export FONTCONFIG_FILE="$script_directory/fonts.conf"
exec "$script_directory/root/usr/lib/chromium/chromium" "$@"
`;

const FONT_CONFIG = `<fontconfig>
  <dir prefix="relative">root/usr/share/fonts</dir>
  <cachedir prefix="xdg">fontconfig</cachedir>
</fontconfig>`;

/** Headless Chromium that can reach nothing but 127.0.0.1. */
export async function startChromium(): Promise<Browser> {
  const searchDirectories = (process.env.PATH ?? '').split(delimiter);
  const systemExecutable = EXECUTABLE_NAMES.flatMap((name) =>
    searchDirectories.map((directory) => join(directory, name)),
  ).find(existsSync);
  const executablePath = process.env.CHROMIUM || systemExecutable || (await installIntoCache());
  return chromium.launch({ executablePath, args: OFFLINE_FLAGS });
}

/** Unpacks Debian's package into the cache unless it is there, and returns the path of its launcher. */
async function installIntoCache(): Promise<string> {
  const cacheDirectory = resolve(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'steerq');
  const installDirectory = join(cacheDirectory, 'chromium');
  if (!existsSync(installDirectory)) {
    process.stderr.write(`Found no Chromium on PATH. Getting Debian's into ${installDirectory}; this happens once.\n`);
    await mkdir(cacheDirectory, { recursive: true });
    // The directory is renamed last, so an incomplete installation is never used.
    const temporaryDirectory = await mkdtemp(`${installDirectory}-`);
    await unpackWithApt(temporaryDirectory, ['chromium', 'chromium-common', 'fonts-dejavu-core']).catch(
      (cause: unknown) => {
        throw new Error('Could not get Chromium with apt. Install it, or set CHROMIUM to its path.', { cause });
      },
    );
    await writeFile(join(temporaryDirectory, 'fonts.conf'), FONT_CONFIG);
    await writeFile(join(temporaryDirectory, 'chromium'), LAUNCHER_SCRIPT, { mode: 0o755 });
    await rename(temporaryDirectory, installDirectory);
  }
  return join(installDirectory, 'chromium');
}
