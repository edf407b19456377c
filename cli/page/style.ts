import { Html } from "./html.js";

export const STYLE = new Html(`
:root { color-scheme: light dark; --page: #fff; --panel: #f5f6f8; --line: #dde1e6; --ink: #1c2128; --faint: #59636e;
  --good: #1a7f4b; --bad: #cf222e; --caution: #9a6700; --busy: #0b6bcb }
@media (prefers-color-scheme: dark) { :root { --page: #11151a; --panel: #1a2028; --line: #2f3742; --ink: #e3e8ee;
  --faint: #96a0ac; --good: #45b87a; --bad: #f4706b; --caution: #d9a93c; --busy: #58a6ff } }
* { box-sizing: border-box }
body { margin: 0 auto; padding: 2rem 1.25rem 4rem; max-width: 76rem; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 1.6rem }
h2 { margin: 2.25rem 0 .6rem; font-size: 1.1rem }
h3, h4 { margin: 0; font-size: inherit }
p { margin: .25rem 0 }
pre, code { font: 13px/1.5 ui-monospace, SFMono-Regular, Menlo, Consolas, monospace }
pre { margin: 0; white-space: pre-wrap }
a { color: var(--busy) }
.faint, dt, label { color: var(--faint) }
.panel { padding: .75rem 1rem; max-height: 36rem; overflow: auto; background: var(--panel); border-radius: 6px }
.good { --tone: var(--good) } .bad { --tone: var(--bad) } .caution { --tone: var(--caution) }
.busy { --tone: var(--busy) } .idle { --tone: var(--faint) }
.status { margin-left: .5rem; padding: .1rem .6rem; border: 1px solid; border-radius: 1rem; color: var(--tone);
  font-size: .9rem; vertical-align: middle; white-space: nowrap }
dl { display: flex; flex-wrap: wrap; gap: .75rem 3rem; margin: 1.25rem 0 0 }
dd { margin: 0; font-size: 1.25rem; font-weight: 600 }
ul { margin: 0; padding-left: 1.25rem }
li + li { margin-top: .4rem }
.row { display: grid; grid-template-columns: minmax(0, 5fr) minmax(0, 6fr) 6.5rem 6rem 5rem; gap: 0 .75rem;
  align-items: center; padding: .2rem .5rem; font-size: 14px; font-variant-numeric: tabular-nums }
.row > * { overflow: hidden; white-space: nowrap; text-overflow: ellipsis }
.row > :nth-child(n + 3) { text-align: right }
.axis { color: var(--faint); font-size: 12px }
.axis > :nth-child(2) { display: flex; justify-content: space-between }
.phase { margin-top: .6rem; border-top: 1px solid var(--line); padding-top: .5rem; font-weight: 600 }
.phase .faint { font-weight: 400 }
.track { position: relative; height: 1.3rem; color: var(--faint); font-size: 12px;
  background: linear-gradient(90deg, var(--line) 1px, transparent 0) 0 / 25% }
.track i { position: absolute; top: 25%; height: 50%; min-width: 2px; border-radius: 2px; background: var(--tone) }
details { content-visibility: auto; contain-intrinsic-size: auto 1.8rem }
summary { cursor: pointer; border-radius: 4px }
summary:hover, details[open] > summary { background: var(--panel) }
summary > :first-child::before { content: "▸"; margin-right: .4rem; color: var(--tone) }
details[open] > summary > :first-child::before { content: "▾" }
summary b { color: var(--tone); font-weight: 400 }
.steps { margin: .5rem 0 1rem 1.5rem }
.step { margin-top: .6rem; padding-left: .75rem; border-left: 2px solid var(--tone) }
.step h4 { color: var(--tone); font-size: 13px }
.step pre { max-height: 22rem; overflow: auto }
.reasoning { color: var(--faint); font-style: italic }
.tool-call::before { content: "→ " }
.severity { margin-top: 1rem; color: var(--faint); text-transform: capitalize }
.finding > summary { display: block; padding: .3rem .5rem }
.finding .detail { white-space: pre-wrap }
body:has(#only-failed:checked) details:not(.failed, .finding) { display: none }
@media (max-width: 44rem) { .row { grid-template-columns: minmax(0, 1fr) minmax(0, 1fr) 4.5rem }
  .row > :nth-child(3), .row > :nth-child(4), .axis > :nth-child(2) > :nth-child(even) { display: none } }
`);
