// A 10,000-event session in the console, in headless Chromium with no GPU.
import { Client } from 'steerq/client';
import { startChromium } from '../../support/chromium.ts';
import { createLongLog } from '../../support/long-log.ts';
import type { Bench } from '../bench.ts';

const OPEN_COUNT = 6;

export default async function runConsoleSuite(bench: Bench): Promise<void> {
  const [redis, model, browser] = await Promise.all([bench.startRedis(), bench.startModel(), startChromium()]);
  bench.onStop(() => browser.close());
  const { url } = await bench.startSteerq({ redis, model });
  const runCount = bench.scaleCount(1000);
  const { seq } = await new Client({ url }).session('long').import(createLongLog(runCount));
  const page = await browser.newPage({ locale: 'en' });

  // On the page's clock, from the start of the navigation to the frame that shows the last message.
  await page.addInitScript((lastText) => {
    const checkFrame = (): unknown =>
      document.querySelector('.entries')?.textContent.includes(lastText)
        ? performance.mark('opened')
        : requestAnimationFrame(checkFrame);
    checkFrame();
  }, `Number ${runCount}.`);
  const openTimes: number[] = [];
  for (let count = 0; count < OPEN_COUNT; count++) {
    await page.goto('about:blank');
    await page.goto(`${url}/#sessions?key=long`);
    const openTime = await page.waitForFunction(() => performance.getEntriesByName('opened')[0]?.startTime);
    openTimes.push(await openTime.jsonValue());
  }
  bench.reportMetric(`open a session of ${seq} events, with empty caches`, openTimes[0], 'ms', { atMost: 500 });
  bench.reportMetric('open it again, median', openTimes.slice(1).sort((a, b) => a - b)[(OPEN_COUNT - 2) / 2], 'ms', {
    atMost: 500,
  });

  const frameCount = bench.scaleCount(400);
  await reportScrollRate('scroll its timeline, while earlier events load', '.scroller', { left: -200 });
  while ((await page.getByRole('article').count()) < Math.min(600, 3 * runCount))
    await page.getByRole('button', { name: 'Show earlier' }).click();
  await page.getByRole('button', { name: 'Go to the end' }).click();
  await reportScrollRate('scroll its chat', '.entries', { top: -50 });

  async function reportScrollRate(name: string, selector: string, step: ScrollToOptions): Promise<void> {
    const startedAt = performance.now();
    await page.locator(selector).evaluate(
      async (element, options) => {
        for (let frame = 0; frame < options.frameCount; frame++) {
          element.scrollBy(options.step);
          await new Promise(requestAnimationFrame);
        }
      },
      { frameCount, step },
    );
    bench.reportMetric(name, (frameCount * 1000) / (performance.now() - startedAt), 'frames/s', { atLeast: 50 });
  }
}
