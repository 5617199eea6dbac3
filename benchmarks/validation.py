"""Time validation and prior sensitivity at the paper's size."""

from engine import planted
from timing import report, seconds

from neurolocus.inference import ValidationSettings, demo_study, prior_sensitivity, validate_joint


def main() -> None:
    demo, large = demo_study(), planted(1000, 200, 1000)
    validate_joint(demo)
    report("5 folds with every baseline, demo", seconds(lambda: validate_joint(demo), 3), 2)
    report("25-point sensitivity, demo", seconds(lambda: prior_sensitivity(demo), 3), 5)
    for name, more in (("99 permutations", {"permutations": 99}), ("tuning", {"suggest": True})):
        options = ValidationSettings(**more)
        report(
            f"5 folds and {name}, demo", seconds(lambda o=options: validate_joint(demo, None, o), 1)
        )
    report("5 folds, 1,000 x 200 x 1,000", seconds(lambda: validate_joint(large), 1))
    report("Sensitivity, 1,000 x 200 x 1,000", seconds(lambda: prior_sensitivity(large), 1))


if __name__ == "__main__":
    main()
