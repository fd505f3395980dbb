// An eye's pane: one of its photographs, the others to choose from, the model's answer and the grades.

const ZOOM_STEP = 1.5;

/** The right eye is on the left, as when facing the patient. */
function eyesOf(patient) {
  const of = (eye) => patient.photographs.filter((photograph) => photograph.eye === eye);
  const named = ["right", "left"].map((eye) => ({
    title: `${capitalised(eye)} eye`,
    decision: patient.eyes[eye],
    photographs: of(eye),
  }));
  const unnamed = { title: "Eye not stated", photographs: of(undefined) };
  if (unnamed.photographs.length === 0) return named;
  if (unnamed.photographs.length === 2 && patient.photographs.length === 2) {
    return unnamed.photographs.map((photograph) => ({ ...unnamed, photographs: [photograph] }));
  }
  return [...named.filter((eye) => eye.photographs.length), unnamed];
}

function decisionOn(photograph) {
  if (photograph.isReferred) return "refer";
  return photograph.status === "ok" && !photograph.reason ? "pass" : "retake";
}

function answerTo(photograph) {
  const { status, grade, probability, threshold, counts = {}, reason, day } = photograph;
  const parts = status === "ok" ? [] : [status];
  if (probability !== undefined) parts.push(`${percent(probability)} referable`);
  if (grade !== undefined) parts.unshift(`grade ${grade}`);
  const notes = [
    photograph.isEarlier && `Earlier visit${day ? `, scored ${day}` : ""}`,
    reason && capitalised(reason),
    Object.entries(counts).map(([kind, count]) => `${capitalised(layerTitle(kind))} ${count}`).join(", "),
    threshold !== undefined && `Refers from ${percent(threshold)}`,
    photograph.isOverlay && "Any outlines are part of this picture",
  ];
  const verdict = element("b", { className: `toned ${decisionOn(photograph)}` }, parts.join(", "));
  return [
    element("p", {}, status !== "absent" && element("span", { className: "quiet" }, "Model: "), verdict),
    element("p", { className: "quiet" }, notes.filter(Boolean).join(". ")),
  ];
}

class EyePane {
  photograph = null;
  viewer = null;
  #review;
  #name = element("span", { className: "clipped quiet" });
  #frame = element("div", { className: "frame" }, element("p", { className: "message" }, "No photograph of this eye."));
  #answer = element("div", { className: "answer" });
  #fields;
  #gradeButtons;

  constructor({ title, decision, photographs }, review) {
    this.photographs = photographs;
    this.#review = review;
    this.#fields = new Map(photographs.length > 1 ? photographs.map((one) => [one, this.#field(one)]) : []);
    this.#gradeButtons = new Map(Object.keys(GRADE_NAMES).map((grade) => [grade, this.#gradeButton(grade)]));
    const fields = this.#fields.size > 0 && element("div", { className: "fields" }, ...this.#fields.values());
    this.node = element(
      "section",
      { className: "eye", onpointerdown: () => this.photograph && review.select(this.photograph) },
      element("div", { className: "eye-title" }, element("h3", {}, title), decision && badge(decision), this.#name),
      this.#frame,
      element("div", { className: "about" }, fields, this.#answer),
      element("div", { className: "grades" }, ...this.#gradeButtons.values()),
    );
    if (photographs.length) this.show(photographs[0]);
  }

  get canBeGraded() {
    return this.viewer !== null && !this.viewer.hasFailed;
  }

  /** Each photograph gets new elements, or the last one would stay on show under its name while it loads. */
  show(photograph) {
    if (photograph === this.photograph) return;
    this.photograph = photograph;
    this.#name.textContent = fileName(photograph);
    this.#name.title = photograph.path;
    this.#answer.replaceChildren(...answerTo(photograph));
    this.viewer = photograph.picture ? new Viewer(photograph, () => this.#review.refresh()) : null;
    const shown = this.viewer ? [this.viewer.node, this.#zoomButtons()] : [element("p", { className: "message" }, "No picture.")];
    this.#frame.replaceChildren(...shown);
    this.#fields.get(photograph)?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  refresh(isActive, grades, layers) {
    this.node.classList.toggle("active", isActive);
    this.viewer?.showLayers(layers);
    this.#gradeButtons.forEach((button, grade) => {
      button.disabled = !this.canBeGraded;
      setPressed(button, this.photograph !== null && grades.of(this.photograph) === grade);
    });
    this.#fields.forEach((button, photograph) => {
      setPressed(button, photograph === this.photograph);
      button.lastChild.textContent = gradeMark(grades.of(photograph));
      button.lastChild.hidden = !grades.of(photograph);
    });
  }

  #field(photograph) {
    const { picture, isEarlier } = photograph;
    const properties = {
      className: `field ${decisionOn(photograph)}${isEarlier ? " earlier" : ""}`,
      title: fileName(photograph),
      onclick: () => this.#review.select(photograph),
    };
    const thumbnail = picture ? element("img", { loading: "lazy", alt: "", src: addressOf(photograph, picture) }) : "?";
    return element("button", properties, thumbnail, element("b"));
  }

  #gradeButton(grade) {
    const onclick = (event) => {
      if (event.detail > 1) return; // the second click of a double click would grade the next photograph unseen
      this.#review.select(this.photograph);
      this.#review.grade(grade);
    };
    const name = GRADE_NAMES[grade];
    return element("button", { onclick, title: name }, element("b", {}, gradeMark(grade)), element("small", {}, name));
  }

  #zoomButtons() {
    const button = (sign, title, factor) => element("button", { title, onclick: () => this.viewer.zoomBy(factor) }, sign);
    return element("div", { className: "zoom" }, button("+", "Zoom in", ZOOM_STEP), button("−", "Zoom out", 1 / ZOOM_STEP));
  }
}
