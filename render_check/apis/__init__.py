"""The ways in which people drive MuJoCo's classic renderer, each behind one interface."""
