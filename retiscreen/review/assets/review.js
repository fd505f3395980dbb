// The page as a whole: which patient and photograph are on show, and what each key and button does.

const LAYER_KEYS = { microaneurysms: "m", haemorrhages: "h", hard_exudates: "e", soft_exudates: "s" };
const PAN_STEP = 80; // pixels
const PROGRESS_FILTERS = {
  any: () => true,
  open: (summary) => summary.open > 0,
  graded: (summary) => summary.isDone,
  differs: (summary) => summary.differs,
};

class Review {
  #patients;
  #storage = new FolderStorage(() => (byId("not-kept").hidden = false));
  #grades;
  #list;
  #gradable;
  #decision = "all";
  #patient = null;
  #panes = [];
  #pane = null;
  #allLayers;
  #layers;
  #layerButtons;
  #decisionButtons;
  #history = [];

  constructor({ patients, layers }) {
    this.#patients = patients;
    this.#gradable = patients.flatMap((patient) => patient.photographs).filter((one) => one.picture).length;
    this.#grades = new Grades(patients, this.#storage, () => this.refresh());
    this.#list = new PatientList(byId("patients"), this.#grades, (patient) => this.#open(patient));
    this.#allLayers = layers.map(({ name }) => name);
    this.#layers = new Set(this.#allLayers);
    this.#layerButtons = new Map(layers.map((layer) => [layer.name, this.#layerButton(layer)]));
    this.#decisionButtons = new Map(["all", "refer", "retake", "pass"].map((one) => [one, this.#decisionButton(one)]));
    byId("layers").append(...this.#layerButtons.values());
    byId("decisions").append(...this.#decisionButtons.values());
    this.#listen();
    const last = this.#storage.get("patient");
    this.#filter(patients.find((patient) => patient.id === last));
  }

  /** Makes one of the patient's photographs the one that keys act on. */
  select(photograph) {
    this.#pane = this.#panes.find((pane) => pane.photographs.includes(photograph));
    this.#pane.show(photograph);
    this.refresh();
  }

  /** An empty grade takes the photograph's away. */
  grade(grade) {
    if (!this.#pane?.canBeGraded) return;
    const { photograph } = this.#pane;
    this.#history.push({ patient: this.#patient, photograph, before: this.#grades.of(photograph) });
    this.#grades.set(photograph, grade);
    this.#say(`${fileName(photograph)}: ${grade ? `${gradeMark(grade)}, ${GRADE_NAMES[grade].toLowerCase()}` : "no grade"}`);
    if (grade) this.#advance();
    this.refresh();
  }

  refresh() {
    const { given, unsaved } = this.#grades.counts();
    byId("progress").textContent = `${counted(given)} of ${counted(this.#gradable)} graded`;
    byId("save").textContent = unsaved ? `Save ${counted(unsaved)} new` : "Save corrections";
    byId("save").classList.toggle("primary", unsaved > 0);
    byId("save").disabled = given === 0;
    byId("undo").disabled = this.#history.length === 0;
    this.#layerButtons.forEach((button, name) => setPressed(button, this.#layers.has(name)));
    this.#decisionButtons.forEach((button, decision) => setPressed(button, decision === this.#decision));
    this.#panes.forEach((pane) => pane.refresh(pane === this.#pane, this.#grades, this.#layers));
    this.#list.draw();
  }

  get #photographs() {
    return this.#panes.flatMap((pane) => pane.photographs);
  }

  /** The list changes only here, so that a patient does not vanish from it while being graded. */
  #filter(wanted = this.#patient) {
    const words = byId("search").value.trim().toLowerCase();
    const hasProgress = PROGRESS_FILTERS[byId("progress-filter").value];
    const texts = (patient) => [patient.name, patient.day, ...patient.photographs.map(fileName)];
    const hasWords = (patient) => patient.id.toLowerCase() === words || texts(patient).join("\n").toLowerCase().includes(words);
    const patients = this.#patients.filter(
      (patient) => ["all", patient.decision].includes(this.#decision) && hasProgress(this.#grades.summary(patient)) && hasWords(patient),
    );
    this.#list.show(patients);
    const named = words && patients.find((patient) => patient.name.toLowerCase() === words);
    this.#open(named || (patients.includes(wanted) ? wanted : patients[0]));
  }

  #open(patient) {
    const index = this.#list.patients.indexOf(patient);
    const following = this.#list.patients[index + 1];
    this.#patient = patient;
    this.#panes = patient ? eyesOf(patient).map((eye) => new EyePane(eye, this)) : [];
    this.#pane = null;
    this.#list.reveal(patient);
    byId("position").textContent = `${counted(index + 1)} of ${counted(this.#list.patients.length)}`;
    byId("previous").disabled = index < 1;
    byId("next").disabled = !following;
    if (!patient) {
      byId("summary").replaceChildren();
      byId("eyes").replaceChildren(element("p", { className: "message" }, "No patient fits the search and the filters."));
      this.refresh();
      return;
    }
    byId("summary").replaceChildren(
      element("h2", { className: "clipped", title: patient.id }, patient.name),
      badge(patient.decision),
      element("span", { className: "quiet" }, capitalised(patient.reason)),
    );
    byId("eyes").replaceChildren(...this.#panes.map((pane) => pane.node));
    this.#storage.set("patient", patient.id);
    this.select(this.#photographs.find((one) => this.#grades.isOpen(one)) ?? this.#photographs[0]);
    if (following) this.#preload(following);
  }

  #preload(patient) {
    const firsts = eyesOf(patient).map((eye) => eye.photographs[0]).filter((photograph) => photograph?.picture);
    firsts.forEach((photograph) => (new Image().src = addressOf(photograph, photograph.picture)));
  }

  #advance() {
    const photographs = this.#photographs;
    const index = photographs.indexOf(this.#pane.photograph);
    const open = [...photographs.slice(index), ...photographs].find((one) => this.#grades.isOpen(one));
    if (open) {
      this.select(open);
      return;
    }
    const rest = this.#list.patients.slice(this.#list.patients.indexOf(this.#patient) + 1);
    const next = rest.find((patient) => this.#grades.summary(patient).open > 0);
    if (next) this.#open(next);
    else this.#say(`${byId("status").textContent}. End of the list`);
  }

  /** Returns whether there was one to step to. */
  #stepPatient(step) {
    const patient = this.#list.patients[this.#list.patients.indexOf(this.#patient) + step];
    if (patient) this.#open(patient);
    return Boolean(patient);
  }

  #stepPhotograph(step) {
    const photograph = this.#photographs[this.#photographs.indexOf(this.#pane?.photograph) + step];
    if (photograph) this.select(photograph);
    else if (this.#stepPatient(step)) this.select(this.#photographs.at(step > 0 ? 0 : -1));
  }

  #undo() {
    if (this.#history.length === 0) return;
    const { patient, photograph, before } = this.#history.pop();
    this.#grades.set(photograph, before);
    if (!this.#list.patients.includes(patient)) {
      this.#decision = "all";
      byId("search").value = "";
      byId("progress-filter").value = "any";
      this.#filter(patient);
    }
    if (patient !== this.#patient) this.#open(patient);
    this.select(photograph);
    this.#say(`${fileName(photograph)}: undone`);
  }

  #save() {
    if (this.#grades.counts().given === 0) return;
    this.#say(`Sent ${this.#grades.save()} to your downloads`);
    this.refresh();
  }

  #say(text) {
    byId("status").textContent = text;
  }

  #toggleLayer(name) {
    if (!this.#layers.delete(name) && this.#allLayers.includes(name)) this.#layers.add(name);
    this.refresh();
  }

  #toggleAllLayers() {
    this.#layers = new Set(this.#layers.size ? [] : this.#allLayers);
    this.refresh();
  }

  #toggleView(buttonId, className) {
    setPressed(byId(buttonId), byId("eyes").classList.toggle(className));
  }

  #layerButton({ name, colour }) {
    const swatch = element("span", { className: "swatch" });
    swatch.style.color = colour;
    const key = element("kbd", {}, (LAYER_KEYS[name] ?? "o").toUpperCase());
    return element("button", { onclick: () => this.#toggleLayer(name) }, swatch, `${capitalised(layerTitle(name))} `, key);
  }

  #decisionButton(decision) {
    const count = this.#patients.filter((patient) => ["all", patient.decision].includes(decision)).length;
    const onclick = () => {
      this.#decision = decision;
      this.#filter();
    };
    return element("button", { className: decision, onclick }, `${capitalised(decision)} `, element("b", {}, counted(count)));
  }

  #listen() {
    const clicks = {
      save: () => this.#save(),
      undo: () => this.#undo(),
      previous: () => this.#stepPatient(-1),
      next: () => this.#stepPatient(1),
      "red-free": () => this.#toggleView("red-free", "red-free"),
      enlarge: () => this.#toggleView("enlarge", "enlarged"),
      "show-help": () => byId("help").showModal(),
    };
    Object.entries(clicks).forEach(([id, action]) => (byId(id).onclick = action));
    byId("search").oninput = () => this.#filter();
    byId("progress-filter").onchange = ({ target }) => {
      target.blur();
      this.#filter();
    };
    byId("eyes").addEventListener("pointerdown", () => byId("search").blur());
    addEventListener("beforeunload", (event) => {
      if (!byId("not-kept").hidden && this.#grades.counts().unsaved) event.preventDefault();
    });
    this.#listenToKeys(clicks);
  }

  #listenToKeys(clicks) {
    const viewer = () => this.#pane?.viewer;
    const repeating = {
      arrowleft: () => this.#stepPhotograph(-1),
      arrowright: () => this.#stepPhotograph(1),
      arrowup: clicks.previous,
      arrowdown: clicks.next,
      "shift+arrowleft": () => viewer()?.panBy(PAN_STEP, 0),
      "shift+arrowright": () => viewer()?.panBy(-PAN_STEP, 0),
      "shift+arrowup": () => viewer()?.panBy(0, PAN_STEP),
      "shift+arrowdown": () => viewer()?.panBy(0, -PAN_STEP),
      "+": () => viewer()?.zoomBy(ZOOM_STEP),
      "=": () => viewer()?.zoomBy(ZOOM_STEP),
      "-": () => viewer()?.zoomBy(1 / ZOOM_STEP),
    };
    // A key that is held down must not grade one photograph after another.
    const single = {
      ...Object.fromEntries(Object.keys(GRADE_NAMES).map((grade) => [gradeMark(grade).toLowerCase(), () => this.grade(grade)])),
      ...Object.fromEntries(Object.entries(LAYER_KEYS).map(([name, key]) => [key, () => this.#toggleLayer(name)])),
      delete: () => this.grade(""),
      backspace: () => this.grade(""),
      z: clicks.undo,
      "ctrl+z": clicks.undo,
      "ctrl+s": clicks.save,
      f: () => viewer()?.fit(),
      o: () => this.#toggleAllLayers(),
      g: clicks["red-free"],
      x: clicks.enlarge,
      "/": () => {
        byId("search").focus();
        byId("search").select();
      },
      "?": clicks["show-help"],
    };
    addEventListener("keydown", (event) => {
      const key = nameOfKey(event);
      if (byId("help").open || event.altKey) return;
      if (event.target.matches("input, select") && key !== "ctrl+s") {
        if (event.target === byId("search") && ["enter", "escape"].includes(key)) event.target.blur();
        return;
      }
      const action = repeating[key] ?? single[key];
      if (!action) return;
      event.preventDefault();
      if (!event.repeat || key in repeating) action();
    });
  }
}

/** Shift counts only with an arrow, since some keyboards need it for digits. */
function nameOfKey(event) {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey) return `ctrl+${key}`;
  return event.shiftKey && key.startsWith("arrow") ? `shift+${key}` : key;
}

new Review(JSON.parse(byId("data").textContent));
