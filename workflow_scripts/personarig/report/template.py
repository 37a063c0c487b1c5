"""The page's template. It is in a module so that an edit to it enters the report's key."""

PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{{ name }}: personarig report</title>
<style>
:root { color-scheme: only light; --line: #d5dae0; --faint: #545c66; --ground: #f4f6f8; }
* { box-sizing: border-box; }
body { font: 16px/1.55 system-ui, sans-serif; color: #1b1f24; background: #fff; max-width: 66rem;
  margin: 2rem auto 5rem; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { margin-bottom: 0; }
h2 { margin: 3rem 0 1rem; border-bottom: 2px solid var(--line); }
h3 { margin: 2rem 0 0.4rem; }
h4 { margin: 1rem 0 0.2rem; }
p, li, figcaption { max-width: 56rem; }
a { color: #005a8e; }
nav { display: flex; flex-wrap: wrap; gap: 0.2rem 1.2rem; }
code { font-size: 0.88em; }
.faint, figcaption, dt { color: var(--faint); }
.verdict { border: 1px solid var(--line); border-radius: 6px; padding: 0 1rem; margin: 1rem 0; }
.verdict h3 { margin-top: 1rem; }
.verdict p { margin: 0.5rem 0; }
.terms { font-size: 0.85rem; }
.verdict ul { margin-top: 0; padding-left: 1.2rem; font-size: 0.94rem; }
.tag { display: inline-block; padding: 0 0.5em; border-radius: 4px; font-size: 0.9rem; font-weight: 600;
  background: #e6e9ed; }
.passed { background: #d9ebf7; color: #004a75; }
.failed { background: #a84400; color: #fff; }
.warning { background: #fbe7b8; color: #5c3f00; }
.table { margin: 1rem 0 1.5rem; }
.table p { margin: 0 0 0.3rem; font-size: 0.9rem; }
table { border-collapse: collapse; font-size: 0.9rem; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: 0.25rem 1.2rem 0.25rem 0; min-width: 4.5rem;
  border-bottom: 1px solid var(--line); }
td:first-child { min-width: 12rem; }
.number { text-align: right; white-space: nowrap; min-width: 0; }
.gates, .settings, .all_settings, .departures { width: 100%; table-layout: fixed; }
.gates th:first-child { width: 18%; }
.gates th:last-child { width: 10rem; }
figure { margin: 2rem 0; }
img { max-width: 100%; height: auto; }
figcaption { font-size: 0.9rem; }
.samples { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(22rem, 100%), 1fr));
  gap: 0.7rem; }
.sample { background: var(--ground); border-radius: 6px; padding: 0.6rem 0.9rem; font-size: 0.9rem;
  overflow: hidden; }
.sample dl, .sample p { margin: 0.2rem 0 0; }
dt { font-size: 0.78rem; margin-top: 0.3rem; }
dd { margin: 0; white-space: pre-wrap; }
details { margin: 0.6rem 0; }
summary { cursor: pointer; font-weight: 600; }
@media (max-width: 48rem) {
  thead { display: none; }
  table, tbody, tr { display: block; }
  tr { padding: 0.4rem 0; border-bottom: 1px solid var(--line); }
  td, td.number { display: grid; grid-template-columns: 6.5rem minmax(0, 1fr); justify-items: start;
    padding: 0; border: 0; text-align: left; white-space: normal; }
  td::before { content: attr(data-name); color: var(--faint); }
  td:first-child { display: block; font-weight: 600; }
  td:first-child::before { content: none; }
}
@media print {
  nav { display: none; }
  figure, tr, .sample { break-inside: avoid; }
  h2, h3 { break-after: avoid; }
  .tag { print-color-adjust: exact; }
}
</style>
{% macro table(table) %}
{% if table.rows %}
{% set numeric = table.numeric %}
<div class="table">
<p class="faint">{{ table.caption }}</p>
<table class="{{ table.name }}">
<thead><tr>
{% for title in table.header %}
<th{% if numeric[loop.index0] %} class="number"{% endif %}>{{ title }}</th>
{% endfor %}
</tr></thead>
{% for row in table.rows %}
<tr>
{% for cell in row %}
<td data-name="{{ table.header[loop.index0] }}"{% if numeric[loop.index0] %} class="number"{% endif %}>
{{- cell }}</td>
{% endfor %}
</tr>
{% endfor %}
</table>
</div>
{% endif %}
{% endmacro %}

<h1>{{ name }}</h1>
<p>A personarig report.
{% if model %}Every result describes <strong>{{ model }}</strong> only.{% endif %}
{% if pinned %} Pinned, and so perhaps made by earlier code: {{ pinned | join(", ") }}.{% endif %}
</p>
<nav>
<a href="#verdicts">Verdicts</a> <a href="#gates">Gates</a> <a href="#figures">Figures and tables</a>
<a href="#samples">Samples</a> <a href="#settings">Settings</a> <a href="#cost">Cost and time</a>
<a href="#provenance">Provenance</a>
</nav>

<h2 id="verdicts">Verdicts</h2>
<ul>
{% for chapter in chapters %}
<li><a href="#verdict-{{ chapter.key }}">{{ chapter.title }}</a>:
<strong>{{ "Post hoc. " if chapter.verdict.post_hoc }}{{ chapter.headline }}</strong></li>
{% endfor %}
</ul>
{% for chapter in chapters %}
<section class="verdict" id="verdict-{{ chapter.key }}">
<h3>{{ chapter.title }} <code class="tag">{{ chapter.verdict.label }}</code>
{% if chapter.verdict.post_hoc %}<code class="tag warning">post_hoc</code>{% endif %}
{% if chapter.failed %}
<a class="tag failed" href="#gates-{{ chapter.key }}">failed: {{ chapter.failed | join(", ") }}</a>
{% endif %}
</h3>
<p><em>{{ chapter.question }}</em></p>
<p>{{ chapter.verdict.summary }}</p>
{% if chapter.limits or chapter.verdict.notes %}
<h4>Limits and notes</h4>
<ul>{% for note in chapter.limits + chapter.verdict.notes %}<li>{{ note }}</li>{% endfor %}</ul>
{% endif %}
<p class="faint terms">{{ chapter.terms }}</p>
<p><a href="#figures-{{ chapter.key }}">Figures</a> · <a href="#samples-{{ chapter.key }}">Samples</a> ·
<a href="#methods-{{ chapter.key }}">Methods</a></p>
</section>
{% endfor %}

<h2 id="gates">Gates</h2>
<p>A gate checks that a study could show what it set out to measure.</p>
{% for chapter in chapters %}
<h3 id="gates-{{ chapter.key }}">{{ chapter.title }}</h3>
<table class="gates">
<thead><tr><th>Gate</th><th>Rule</th><th>Found</th><th>Result</th></tr></thead>
{% for gate in chapter.gates %}
<tr><td>{{ gate.name }}</td><td data-name="Rule">{{ gate.rule }}</td>
<td data-name="Found">{{ gate.found }}</td>
<td data-name="Result"><span class="tag {{ gate.status }}">{{ gate.status | spaced }}</span></td></tr>
{% endfor %}
</table>
{% endfor %}

<h2 id="figures">Figures and tables</h2>
{% for chapter in chapters %}
<h3 id="figures-{{ chapter.key }}">{{ chapter.title }}</h3>
{% for one in chapter.tables %}{{ table(one) }}{% endfor %}
{% for figure in chapter.figures %}
<figure>
<img alt="Figure {{ figure.number }}, {{ figure.name | spaced }}" width="{{ figure.size[0] }}"
  height="{{ figure.size[1] }}" src="{{ figure.png }}">
<figcaption><strong>Figure {{ figure.number }}.</strong> {{ figure.caption }}<br>
<code>{{ chapter.section.figures }}/{{ figure.name }}.pdf</code> ·
{% if figure.csv %}
<a download="{{ chapter.key }}_{{ figure.name }}.csv" href="{{ figure.csv }}">Data</a> ·
{% endif %}
<a href="#provenance-{{ chapter.key }}">Provenance</a></figcaption>
</figure>
{% endfor %}
{% endfor %}

<h2 id="samples">Samples</h2>
<p>Real rows, taken by their place in each table and never by hand. Long ones are cut.</p>
{% for chapter in chapters %}
<h3 id="samples-{{ chapter.key }}">{{ chapter.title }}</h3>
{% for group in chapter.samples if group.samples %}
<p class="faint">{{ group.caption }}</p>
<div class="samples">
{% for sample in group.samples %}
<div class="sample"><strong>{{ sample.title }}</strong>
<dl>
{% for who, text in sample.parts.items() %}
<dt>{{ who }}</dt>
<dd dir="auto">{% if text.strip() %}{{ text | quote }}{% else %}<em>(no words)</em>{% endif %}</dd>
{% endfor %}
</dl>
{% if sample.remark %}<p class="faint">{{ sample.remark }}</p>{% endif %}
</div>
{% endfor %}
</div>
{% endfor %}
{% endfor %}

<h2 id="settings">Settings</h2>
{{ table(changed) }}
{% if not changed.rows %}<p>Every setting has its value in personarig's config.yaml.</p>{% endif %}
<details><summary>Every setting</summary>{{ table(settings) }}</details>
<h3>Methods, and departures from the published recipes</h3>
<p>{{ opening }}</p>
{% for chapter in chapters %}
<details><summary>{{ chapter.title }}</summary>
<div id="methods-{{ chapter.key }}">{% for text in chapter.methods %}<p>{{ text }}</p>{% endfor %}</div>
{{ table(chapter.departures) }}
</details>
{% endfor %}

<h2 id="cost">Cost and time</h2>
<p>{{ totals }}</p>
{{ table(cost) }}
{{ table(time) }}

<h2 id="provenance">Provenance</h2>
{{ table(origins) }}
<p>Computed with {{ software }}.</p>
<p>Short hashes are the start of a file's SHA-256. A key names a cell's manifest in the store, which holds all
its settings and hashes.</p>
{% for chapter in chapters %}
<details><summary>{{ chapter.title }}</summary>
<div id="provenance-{{ chapter.key }}">{% for one in chapter.provenance %}{{ table(one) }}{% endfor %}</div>
</details>
{% endfor %}
</html>
"""
