"""The paper's quantities: α, operators, divergences and bounds."""
