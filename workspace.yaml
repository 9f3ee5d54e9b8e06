# Loads the project folder that MMM_PROJECT names, or else ./demo.
load_from:
  - python_module:
      module_name: mmm_assets.definitions
      location_name: mmm
