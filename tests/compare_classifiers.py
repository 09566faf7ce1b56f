"""Holds quantum_svm.yaml to scikit-learn on its bundled data sets, with a zz kernel that NumPy simulates."""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

SKIPPED = 77

try:
    import numpy as np
    from safetensors.numpy import load_file
    from scipy.linalg import hadamard
    from sklearn import datasets, metrics
    from sklearn.decomposition import PCA
    from sklearn.model_selection import GridSearchCV, train_test_split
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MinMaxScaler
    from sklearn.svm import SVC
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
except ImportError:
    print("skipped: this Python lacks scikit-learn, tensorboard or safetensors")
    sys.exit(SKIPPED)

CS = np.logspace(-1, 1, 5)
SCALE = 0.15


def zz_states(x):
    qubits = x.shape[1]
    bits = np.arange(2**qubits)[:, None] >> np.arange(qubits) & 1
    angles = SCALE * x
    phases = 2 * angles @ bits.T
    for i, j in zip(*np.triu_indices(qubits, 1), strict=True):
        phases += 2 * np.outer((np.pi - angles[:, i]) * (np.pi - angles[:, j]), bits[:, i] ^ bits[:, j])
    turns = np.exp(1j * phases)
    return turns * (turns @ hadamard(2**qubits)) / 2**qubits


def zz_kernel(x, y):
    return np.abs(zz_states(x) @ zz_states(y).conj().T) ** 2


def write_table(path, x, y):
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["kind", *(f"x{i}" for i in range(x.shape[1]))])
        writer.writerows([label, *row] for label, row in zip(y.tolist(), x.tolist(), strict=True))


def train(settings, out):
    command = [sys.argv[1], "quantum_svm.yaml", *settings, f"out={out}", "--log", "warn"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return json.loads((out / "metrics.json").read_text())


def search(kernel, x, y, qubits, class_weight):
    steps = [PCA(qubits, svd_solver="full"), MinMaxScaler(), SVC(kernel=kernel, tol=1e-8, class_weight=class_weight)]
    labels = np.unique(y)
    average = {"pos_label": labels[1]} if len(labels) == 2 else {"average": "macro", "pos_label": None}
    scorer = metrics.make_scorer(metrics.f1_score, **average)
    return GridSearchCV(make_pipeline(*steps), {"svc__C": CS}, scoring=scorer, cv=3).fit(x, y), average


def check_kernel(found, average, facts, scores, x, y):
    by_fold = np.array([found.cv_results_[f"split{fold}_test_score"] for fold in range(3)]).T
    np.testing.assert_allclose([trial["f1_by_fold"] for trial in facts["cross_validation"]], by_fold, atol=1e-8)
    np.testing.assert_allclose(facts["c"], found.best_params_["svc__C"], rtol=1e-8)
    assert facts["support_vectors"] == len(found.best_estimator_[-1].support_)
    predicted, decisions = found.predict(x), found.decision_function(x)
    positives = y == found.classes_[1] if decisions.ndim == 1 else y[:, None] == found.classes_
    expected = {
        "accuracy": metrics.accuracy_score(y, predicted),
        "precision": metrics.precision_score(y, predicted, **average),
        "recall": metrics.recall_score(y, predicted, **average),
        "f1": metrics.f1_score(y, predicted, **average),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted),
        "roc_auc": metrics.roc_auc_score(positives, decisions),
    }
    for name, value in expected.items():
        np.testing.assert_allclose(scores[name], value, atol=1e-8, err_msg=name)


def check_log(out, facts):
    events = EventAccumulator(str(out / "tensorboard")).Reload()
    for fold in range(3):
        logged = [event.value for event in events.Scalars(f"validation_{fold + 1}/f1")]
        np.testing.assert_allclose(logged, [trial["f1_by_fold"][fold] for trial in facts["cross_validation"]], 1e-6)
    np.testing.assert_allclose(events.Scalars("test/accuracy")[0].value, facts["scores"]["accuracy"], 1e-6)
    assert events.Tensors("settings/kernel/map")[0].tensor_proto.string_val == [b"zz"]
    assert events.SummaryMetadata("settings/kernel/map").plugin_data.plugin_name == "text"


def compare(out, name, x, y, qubits, settings=(), class_weight=None):
    train_x, test_x, train_y, test_y = train_test_split(x, y, test_size=0.4, random_state=1)
    write_table(out / "train.csv", train_x, train_y)
    write_table(out / "test.csv", test_x, test_y)
    files = [f"train={out}/train.csv", f"test={out}/test.csv", "label=kind"]
    facts = train([*files, f"qubits={qubits}", f"scale={SCALE}", "tolerance=1e-8", *settings], out)
    with (out / "predictions.csv").open() as file:
        rows = list(csv.DictReader(file))

    found, average = search(zz_kernel, train_x, train_y, qubits, class_weight)
    check_kernel(found, average, facts, facts["scores"], test_x, test_y)
    baseline, _ = search("rbf", train_x, train_y, qubits, class_weight)
    check_kernel(baseline, average, facts["baseline"], facts["baseline_scores"], test_x, test_y)
    assert [row["label"] for row in rows] == [str(label) for label in found.predict(test_x)]
    columns = ["decision"] if len(found.classes_) == 2 else [f"score_{label}" for label in found.classes_]
    decisions = np.squeeze([[float(row[column]) for column in columns] for row in rows])
    distance = np.abs(decisions - found.decision_function(test_x)).max()
    # libsvm rounds the matrix to single precision, and centering changes how it rounds.
    assert distance < 1e-4, distance
    components = load_file(out / "model.safetensors")["pca/components"]
    np.testing.assert_allclose(components, found.best_estimator_[0].components_, atol=1e-9)
    check_log(out, facts)
    print(f"{name}: decisions within {distance:.1e}; accuracy {facts['scores']['accuracy']:.4f}")


def check_manual_example(out, digits):
    """The threes and eights of docs/svm.md. The figures are those of scikit-learn on Qiskit's kernel."""
    chosen = np.isin(digits.target, (3, 8))
    rows = np.column_stack([digits.data[chosen], digits.target[chosen]])
    np.save(out / "train.npy", rows[:200])
    np.save(out / "test.npy", rows[200:])
    facts = train([f"train={out}/train.npy", f"test={out}/test.npy", "label=#65", "scale=0.1", "c=1"], out)
    assert (facts["scores"]["correct"], facts["baseline_scores"]["correct"], facts["support_vectors"]) == (144, 150, 64)
    np.testing.assert_allclose([facts["bias"], facts["dual_objective"]], [0.095351, 31.125242], atol=1e-5)


with tempfile.TemporaryDirectory() as directory:
    out = Path(directory)
    iris, cancer, digits = datasets.load_iris(), datasets.load_breast_cancer(), datasets.load_digits()
    check_manual_example(out, digits)
    compare(out, "iris", iris.data, iris.target_names[iris.target], 4)
    compare(out, "wine", *datasets.load_wine(return_X_y=True), 5, ["class_weight=0:3,2:0.5"], {0: 3, 2: 0.5})
    labels = cancer.target_names[cancer.target]
    options = ["class_weight=balanced", "center=true", "normalize=true"]
    compare(out, "breast cancer", cancer.data, labels, 6, options, "balanced")
    compare(out, "digits", digits.data[:500], digits.target[:500] + 5, 6, ["class_weight=balanced"], "balanced")
