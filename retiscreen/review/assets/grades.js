// A grader's grades: kept in the browser, and saved as a corrections table.

const UNGRADABLE = "ungradable";
const GRADE_NAMES = { 0: "None", 1: "Mild", 2: "Moderate", 3: "Severe", 4: "Proliferative", [UNGRADABLE]: "Ungradable" };
const gradeMark = (grade) => (grade === UNGRADABLE ? "U" : grade);

/** Browsers give all files on disk one storage, so each key begins with a hash of the page's folder. */
class FolderStorage {
  #prefix = `retiscreen:${FolderStorage.#hash(new URL(".", location.href).pathname)}:`;
  #onFailure;

  constructor(onFailure) {
    this.#onFailure = onFailure;
  }

  /** FNV-1a. */
  static #hash(text) {
    let hash = 0xcbf29ce484222325n;
    for (const byte of new TextEncoder().encode(text)) {
      hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
    }
    return hash.toString(36);
  }

  get(key) {
    return this.#attempt(() => JSON.parse(localStorage.getItem(this.#prefix + key)));
  }

  set(key, value) {
    this.#attempt(() => localStorage.setItem(this.#prefix + key, JSON.stringify(value)));
  }

  /** For changes made in another tab. */
  watch(listener) {
    addEventListener("storage", ({ key }) => key?.startsWith(this.#prefix) && listener(key.slice(this.#prefix.length)));
  }

  #attempt(action) {
    try {
      return action();
    } catch {
      this.#onFailure();
      return null;
    }
  }
}

/** A photograph's id comes from its path and content, so a grade never passes to another picture. */
class Grades {
  #entries = new Map();
  #patients;
  #storage;

  constructor(patients, storage, onChangeElsewhere) {
    this.#patients = patients;
    this.#storage = storage;
    const ids = new Set(patients.flatMap((patient) => patient.photographs.map((photograph) => photograph.id)));
    ids.forEach((id) => this.#load(id));
    storage.watch((id) => {
      if (!ids.has(id)) return;
      this.#load(id);
      onChangeElsewhere();
    });
  }

  /** Empty if it has none. */
  of(photograph) {
    return this.#entries.get(photograph.id)?.grade ?? "";
  }

  set(photograph, grade) {
    this.#store(photograph.id, { grade, saved: this.#entries.get(photograph.id)?.saved ?? "" });
  }

  isOpen(photograph) {
    return Boolean(photograph.picture) && !this.of(photograph);
  }

  /** How far a patient's grading is, their highest grade, and whether the grades contradict the model's decision. */
  summary(patient) {
    const given = patient.photographs.map((photograph) => this.of(photograph)).filter(Boolean);
    const open = patient.photographs.filter((photograph) => this.isOpen(photograph)).length;
    const highest = given.filter((grade) => grade !== UNGRADABLE).sort().pop() ?? UNGRADABLE;
    const refers = Number(highest) >= 2;
    const isDone = given.length > 0 && open === 0;
    const doubtsPass = patient.decision === "pass" && given.includes(UNGRADABLE);
    const differs = patient.decision === "refer" ? isDone && !refers : refers || doubtsPass;
    return { given: given.length, open, highest, isDone, differs };
  }

  counts() {
    const given = [...this.#entries.values()].filter(({ grade }) => grade);
    return { given: given.length, unsaved: given.filter(({ grade, saved }) => grade !== saved).length };
  }

  /** Downloads every grade, and returns the file's name. Tables are read in the order of their names. */
  save() {
    const rows = [["image", "grade", "patient", "eye", "digest"]];
    for (const patient of this.#patients) {
      for (const photograph of patient.photographs.filter((one) => this.of(one))) {
        rows.push([photograph.path, this.of(photograph), patient.id, photograph.eye ?? "", photograph.digest ?? ""]);
      }
    }
    const text = rows.map((row) => `${row.map(Grades.#cell).join(",")}\n`).join("");
    const name = `corrections-${new Date().toISOString().replace(/[-:.]/g, "")}.csv`;
    // The byte order mark makes Excel read it as UTF-8.
    const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
    element("a", { href, download: name }).click();
    for (const [id, { grade, saved }] of this.#entries) {
      if (grade !== saved) this.#store(id, { grade, saved: grade });
    }
    return name;
  }

  /** What a spreadsheet would run as a formula gets an apostrophe, as in Retiscreen's other tables. */
  static #cell(text) {
    return `"${text.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
  }

  #load(id) {
    const entry = this.#storage.get(id);
    if (entry) this.#entries.set(id, entry);
  }

  #store(id, entry) {
    this.#entries.set(id, entry);
    this.#storage.set(id, entry);
  }
}
