// Usage: node report.mjs NAME...
// Drives NAME.html against NAME-figures.json, and prints each check as its name, what was found and what is expected.
import { readFileSync } from "node:fs";
import { openTab } from "./chromium.mjs";

const tab = await openTab();
let page;

function is(name, actual, expected) {
	console.log([`${page}: ${name}`, JSON.stringify(actual), JSON.stringify(expected)].join("\t"));
}

async function click(selector) {
	const { x, y } = await tab.run((selector) => {
		const element = document.querySelector(selector);
		element.scrollIntoView({ block: "center" });
		const box = element.getBoundingClientRect();
		return { x: box.x + box.width / 2, y: box.y + box.height / 2 };
	}, selector);
	for (const type of ["mousePressed", "mouseReleased"]) await tab.send("Input.dispatchMouseEvent", { type, x, y, button: "left", clickCount: 1 });
}

async function press(selector, key, windowsVirtualKeyCode) {
	await tab.run((selector) => document.querySelector(selector).focus(), selector);
	for (const type of ["keyDown", "keyUp"]) await tab.send("Input.dispatchKeyEvent", { type, key, windowsVirtualKeyCode });
}

const setScreen = (width) => tab.send("Emulation.setDeviceMetricsOverride", { width, height: 800, deviceScaleFactor: 1, mobile: false });
const setScheme = (value) => tab.send("Emulation.setEmulatedMedia", { features: [{ name: "prefers-color-scheme", value }] });

// In the page: each figure, with the keys that lead to it in the JSON. The table of callers has an order of its own.
function readFigures() {
	return [...document.querySelectorAll("[data-value]")].flatMap((element) => {
		const path = [];
		if (element.matches("td")) {
			const column = element.closest("table").tHead.rows[0].cells[element.cellIndex].dataset.column;
			if (!column) return [];
			const row = element.parentElement;
			path.push(...(element.closest(".sortable") ? ["callers", Number(row.dataset.rank)] : [row.sectionRowIndex]), column);
		}
		for (let each = element; each; each = each.parentElement) if (each.dataset.key) path.unshift(each.dataset.key);
		return [{ path, value: element.dataset.value, text: element.textContent, isCount: /^\d+$/.test(element.dataset.value) }];
	});
}

async function checkFigures(json) {
	// A name that the page spells out is told by its number of requests, which differs among those callers.
	await tab.run((callers) => {
		for (const row of document.querySelectorAll(".sortable tbody tr")) {
			const requests = Number(row.querySelector(".n").dataset.value);
			const rank = callers.findIndex(({ caller }) => caller === row.cells[0].textContent);
			row.dataset.rank = rank >= 0 ? rank : callers.findIndex((caller) => caller.requests === requests);
		}
	}, json.callers);
	const figures = await tab.run(readFigures);
	const wrong = figures.filter(({ path, value }) => String(path.reduce((node, key) => node?.[key], json)) !== String(JSON.parse(value)));
	is("figures equal the JSON's", [figures.length > 100, wrong.slice(0, 3)], [true, []]);
	const misspelt = figures.filter(({ text, value, isCount }) => isCount && /^[\d,]+$/.test(text) && text.replaceAll(",", "") !== value);
	is("and read as they are", misspelt.slice(0, 3), []);
	const titles = await tab.run(() => [...document.querySelectorAll(".summary li b")].map((title) => title.textContent));
	is("every action is listed", titles.length, json.actions.length);
}

async function checkWhatIf(json) {
	const keys = ["refused", "callers_refused", "callers_failing"];
	const shown = () => tab.run((keys) => keys.map((key) => Number(document.querySelector(`.what-if-panel .${key}`).textContent.replaceAll(",", ""))), keys);
	const figuresOf = (point) => keys.map((key) => point[key]);
	await press("select[name=tier]", "Home", 36);
	for (const [index, { points }] of json.what_if.tiers.entries()) {
		const start = points.find((point) => point.current) ?? points.find((point) => point.recommended);
		is(`what-if ${index} starts at the limit under review`, await shown(), figuresOf(start));
		await press("input[name=rate]", "Home", 36);
		is(`what-if ${index} follows the rate`, await shown(), figuresOf(points.find((point) => point.burst === start.burst)));
		await press("input[name=burst]", "Home", 36);
		is(`what-if ${index} follows the burst`, await shown(), figuresOf(points[0]));
		await click("button[name=recommended]");
		is(`what-if ${index} jumps to the recommendation`, await tab.run(() => document.querySelector(".what-if-panel code").textContent),
			points.find((point) => point.recommended).limit);
		await press("select[name=tier]", "ArrowDown", 40);
	}
}

async function checkCallers(json) {
	const shown = () => tab.run(() => [...document.querySelectorAll(".sortable tbody tr")]
		.filter((row) => row.offsetHeight).map((row) => Number(row.querySelector(".n").dataset.value)));
	const requests = json.callers.map((caller) => caller.requests);
	await click(".sortable th[data-column=requests]");
	is("callers sort", await shown(), requests);
	await click(".sortable th[data-column=requests]");
	is("and sort back", await shown(), requests.reverse());
	await click("input[type=search]");
	await tab.send("Input.insertText", { text: "FAILS" });
	is("and filter", await shown(), json.callers.filter((caller) => caller.failing_windows && !caller.excused).map((caller) => caller.requests).reverse());
}

// In the page: the colours of lines and text in plots that are too near the paper's to be seen.
function findFaintColours() {
	const lightness = (colour) => colour.match(/\d+/g).slice(0, 3).reduce((sum, part) => sum + part / 3, 0);
	const paper = lightness(getComputedStyle(document.body).backgroundColor);
	const colours = [...document.querySelectorAll("figure svg > g :is(path, use, text)")].map((element) => {
		const style = getComputedStyle(element);
		return element.matches("text") ? style.fill : element.matches("use") ? style.color : style.stroke;
	});
	const isFaint = (colour) => colour.startsWith("rgb") && (paper < 128 ? lightness(colour) - paper : paper - lightness(colour)) < 20;
	return [colours.length > 100, [...new Set(colours)].filter(isFaint)];
}

async function checkLooks() {
	for (const scheme of ["dark", "light"]) {
		await setScheme(scheme);
		is(`plots can be seen in ${scheme}`, await tab.run(findFaintColours), [true, []]);
	}
	await setScreen(360);
	is("a phone needs no sideways scrolling", await tab.run(() => document.documentElement.scrollWidth), 360);
}

try {
	for (page of process.argv.slice(2)) {
		const json = JSON.parse(readFileSync(`${page}-figures.json`, "utf8"));
		await setScreen(1280);
		await tab.load(`${page}.html`);
		await checkFigures(json);
		await checkWhatIf(json);
		await checkCallers(json);
		await click(".copyable button");
		is("the policy is selected, to be copied", await tab.run(() => getSelection().toString().includes("\nversion: 1\n")), true);
		is("links and ids are sound", await tab.run(() => {
			const ids = [...document.querySelectorAll("[id]")].map((element) => element.id);
			return [ids.length - new Set(ids).size, [...document.links].filter(({ hash }) => hash !== "#top" && !ids.includes(hash.slice(1))).length];
		}), [0, 0]);
		await checkLooks();
		is("no name became markup", await tab.run(() => [document.title.slice(0, 11), document.scripts.length, document.images.length]), ["Rate limits", 1, 0]);
		is("the console is silent", tab.complaints.splice(0), []);
		is("nothing is requested", tab.requests.splice(0), []);
	}
} finally {
	await tab.close();
}
