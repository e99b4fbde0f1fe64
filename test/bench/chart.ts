const [WIDTH, LABEL_WIDTH, VALUE_WIDTH, TITLE_HEIGHT, ROW_HEIGHT] = [640, 210, 60, 34, 32];

/** Returns an SVG bar chart whose colours are legible on light and dark backgrounds. */
export function renderBarChart(title: string, bars: [label: string, value: number][]): string {
  const scale = (WIDTH - LABEL_WIDTH - VALUE_WIDTH) / Math.max(...bars.map(([, value]) => value));
  const rows = bars.map(([label, value], index) => {
    const width = Math.round(value * scale);
    return `<g transform="translate(${LABEL_WIDTH} ${TITLE_HEIGHT + index * ROW_HEIGHT})">
  <text x="-10" y="17" text-anchor="end">${label}</text>
  <rect width="${width}" height="24" rx="3" fill="${label.startsWith('steerq') ? '#5b6cf0' : '#9aa1ab'}"/>
  <text x="${width + 8}" y="17">${Math.round(value)}</text>
</g>`;
  });
  const size = `width="${WIDTH}" height="${TITLE_HEIGHT + bars.length * ROW_HEIGHT}"`;
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="14" fill="#737b86">
<text y="18" font-weight="bold">${title}</text>
${rows.join('\n')}
</svg>
`;
}
